//! The rules that single settings add to their general syntax.

use std::net::IpAddr;

use super::syntax::{Parsed, Syntax, Text, from_text};

pub fn address(word: &[u8]) -> Parsed<String> {
    Text.parse(word)
}

pub fn bind(addresses: Vec<String>) -> Parsed<Vec<String>> {
    require(addresses.len() <= 16, "Too many bind addresses specified.")?;
    Ok(addresses)
}

pub fn source_address(address: String) -> Parsed<String> {
    require(address.is_empty() || address.parse::<IpAddr>().is_ok(), "bind-source-addr must be an IP address")?;
    Ok(address)
}

pub fn dbfilename(name: String) -> Parsed<String> {
    require(!is_path(&name), "dbfilename can't be a path, just a filename")?;
    Ok(name)
}

pub fn appendfilename(name: String) -> Parsed<String> {
    require(!name.is_empty(), "appendfilename can't be empty")?;
    require(!is_path(&name), "appendfilename can't be a path, just a filename")?;
    Ok(name)
}

pub fn appenddirname(name: String) -> Parsed<String> {
    require(!name.is_empty(), "appenddirname can't be empty")?;
    require(!is_path(&name), "appenddirname can't be a path, just a dirname")?;
    Ok(name)
}

pub fn shutdown_options(options: Vec<&'static str>) -> Parsed<Vec<&'static str>> {
    let contradictory = options.contains(&"save") && options.contains(&"nosave");
    require(!contradictory, "shutdown options SAVE and NOSAVE can't be used simultaneously")?;
    Ok(options)
}

pub fn percentile(word: &[u8]) -> Parsed<f64> {
    let percentile = from_text::<f64>(word).filter(|number| !number.is_nan());
    let percentile = percentile.ok_or("Invalid latency-tracking-info-percentiles parameters")?;
    let in_range = (0.0..=100.0).contains(&percentile);
    require(in_range, "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")?;
    Ok(percentile)
}

pub fn oom_score(word: &[u8]) -> Parsed<i32> {
    let score = from_text(word).filter(|score| (-2000..=2000).contains(score));
    Ok(score.ok_or("Invalid oom-score-adj-values, elements must be between -2000 and 2000.")?)
}

pub fn oom_scores(scores: Vec<i32>) -> Parsed<Vec<i32>> {
    require(scores.len() == 3, "wrong number of arguments")?;
    Ok(scores)
}

pub fn array_slice_size(size: u32) -> Parsed<u32> {
    require(size.is_power_of_two(), "array-slice-size must be a power of two")?;
    Ok(size)
}

fn is_path(name: &str) -> bool {
    name.contains(['/', '\\'])
}

fn require(holds: bool, complaint: &'static str) -> Parsed<()> {
    if holds { Ok(()) } else { Err(complaint.into()) }
}
