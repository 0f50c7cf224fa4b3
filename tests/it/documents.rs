//! What ARCHITECTURE.md and the manual say about the tree and about each other.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ARCHITECTURE: &str = include_str!("../../ARCHITECTURE.md");

/// The text of each file that a pattern matches.
fn read(pattern: &str) -> Vec<(PathBuf, String)> {
    let paths = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap().map(Result::unwrap);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The single words that stand between backquotes.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2).filter(|text| !text.contains(char::is_whitespace))
}

/// The first name of each path that starts with `crate::`, as in `crate::text::glob` and `crate::{config, rdb}`.
fn modules_named(code: &str) -> impl Iterator<Item = &str> {
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let paths = paths.flat_map(|path| path.strip_prefix('{').map_or(vec![path], |list| list.split(", ").collect()));
    paths.filter_map(|path| path.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_').next())
}

#[test]
fn each_module_uses_only_those_above_it_in_the_table() {
    let table = ARCHITECTURE.lines().skip_while(|line| !line.starts_with("| Module |")).skip(2);
    let rows: Vec<Vec<_>> = table.map_while(|row| Some(quoted(row.split('|').nth(1)?).collect())).collect();
    let row_of = |module: &str| rows.iter().position(|row| row.contains(&module));
    let mut uses = 0;
    for (path, code) in read("src/**/*.rs") {
        let top = path.strip_prefix(ROOT).unwrap().iter().nth(1).unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        assert!(row_of(module).is_some() || ["lib", "main"].contains(&module), "the table lacks {module}");
        for used in modules_named(&code).filter(|&used| used != module && row_of(used).is_some()) {
            assert!(row_of(used) < row_of(module), "{} uses {used}", path.display());
            uses += 1;
        }
    }
    assert!(uses > 100, "the code was misread");
}

#[test]
fn the_map_names_only_files_that_exist_and_all_that_are_unsafe() {
    let places = ["", "src"].map(|folder| Path::new(ROOT).join(folder));
    let find = |name| places.iter().map(|place| place.join(name)).find(|path| path.exists());
    let files = |text| -> BTreeSet<_> {
        let names = quoted(text).filter(|name| name.contains('/') || name.ends_with(".rs"));
        names.map(|name| find(name).unwrap_or_else(|| panic!("there is no {name}"))).collect()
    };
    assert!(!files(ARCHITECTURE).is_empty());
    let listed = ARCHITECTURE.split("\n\n").find(|paragraph| paragraph.contains("is confined to")).unwrap();
    let allowed = read("src/**/*.rs").into_iter().filter(|(_, code)| code.contains("allow(unsafe_code"));
    assert_eq!(files(listed), allowed.map(|(path, _)| path).collect());
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for (page, text) in ["*.md", "docs/*.md", "examples/*.md"].into_iter().flat_map(read) {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name("").join(file) };
            let has_section = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == section);
            let is_there =
                if section.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_section) };
            assert!(is_there, "{} links to {link}", page.display());
        }
    }
}
