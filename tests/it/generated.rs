//! The interop suite's generator of commands, which knows every form of every data command.

#[path = "../interop/generated/generator.rs"]
pub mod generator;
#[path = "../interop/generated/grammar.rs"]
pub mod grammar;
#[path = "../interop/generated/step.rs"]
pub mod step;
#[path = "../interop/generated/unspecified.rs"]
pub mod unspecified;
