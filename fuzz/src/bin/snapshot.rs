#![no_main]

keybell_fuzz::target!(snapshot);
