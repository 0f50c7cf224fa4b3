//! CONFIG REWRITE: the smallest edit that makes the configuration file give the settings in force.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::document::{Document, Format};
use super::load::Loader;
use super::{Config, Origin, Setting, Traits, redis_format};

const HEADING: &str = "# Added by CONFIG REWRITE";
const USER: &str = "user";

/// The words after the name of a directive that may be repeated.
type Mention = Vec<Vec<u8>>;

impl Config {
    /// Updates the file at `path`, or creates it. Comments, included files and lines that still hold are left alone.
    pub fn rewrite(&self, path: &Path) -> Result<()> {
        self.rewrite_with(path, <[_]>::to_vec)
    }

    /// `meaning` gives the same words for all the ways to define one user.
    pub fn rewrite_with(&self, path: &Path, meaning: impl Fn(&[Vec<u8>]) -> Mention) -> Result<()> {
        let text = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let document = Document::parse(path, text)?;
        let mut edit = Edit::new(&document);
        let mut on_disk = self.restarted_with(&document)?;
        // Unless it is given, `appendonly` follows `save`, which may be about to change.
        let is_implied = on_disk.sources.origin("appendonly").is_none();
        if is_implied {
            on_disk.appendonly = !self.save.is_empty();
        }
        for setting in self.differences(&on_disk) {
            let origin = on_disk.sources.origin(&setting.name);
            edit.set(setting, &setting.value(self), origin)?;
        }
        let meanings = |users: &[Mention]| {
            let mut meanings: Vec<_> = users.iter().map(|words| meaning(words)).collect();
            meanings.sort();
            meanings
        };
        let users = meanings(&self.user);
        if meanings(&on_disk.user) != users {
            let is_own = |words: &Mention| document.mentions(USER).any(|(directive, _)| directive.args == *words);
            on_disk.user.retain(|words| !is_own(words));
            let included = meanings(&on_disk.user);
            edit.set_mentions(USER, users.iter().filter(|words| included.binary_search(words).is_err()));
        }

        // A file that would not bring these settings back is worse than the old one.
        let edited = Document::parse(path, edit.finish())?;
        let restarted = self.restarted_with(&edited)?;
        if let Some(setting) = self.differences(&restarted).next() {
            bail!("the file would not keep the value of {}", setting.name);
        }
        ensure!(meanings(&restarted.user) == users, "an included file defines a user that has changed");
        replace_file(path, &edited.text).with_context(|| format!("cannot write {}", path.display()))
    }

    fn restarted_with(&self, document: &Document) -> Result<Self> {
        let mut loader = Loader::new(&self.sources.start_dir);
        loader.apply_document(document)?;
        Ok(loader.finish())
    }

    fn differences(&self, other: &Self) -> impl Iterator<Item = &'static Setting> {
        let listed = Setting::all().iter().filter(|setting| !setting.traits.contains(Traits::UNLISTED));
        // A secret that was kept out of the file stays out.
        let listed = listed.filter(|setting| self.sources.origin(&setting.name) != Some(&Origin::Environment));
        listed.filter(|setting| setting.value(self) != setting.value(other))
    }
}

/// Changes to a document's text.
struct Edit<'a> {
    document: &'a Document,
    newline: &'static str,
    replacements: Vec<(Range<usize>, String)>,
    additions: Vec<String>,
}

impl<'a> Edit<'a> {
    fn new(document: &'a Document) -> Self {
        let newline = if contains(&document.text, "\r\n") { "\r\n" } else { "\n" };
        Self { document, newline, replacements: Vec::new(), additions: Vec::new() }
    }

    /// Puts the value in place of the mention at `last_origin`, or at the end if that is not in this document.
    fn set(&mut self, setting: &Setting, value: &[u8], last_origin: Option<&Origin>) -> Result<()> {
        let Document { format, entries, .. } = self.document;
        let mut lines = format.spell(setting, value)?;
        let has_includes = entries.iter().any(|(directive, _)| directive.is_include());
        if setting.traits.contains(Traits::ADDS_UP) && *format == Format::Redis && has_includes && !value.is_empty() {
            lines = format.spell(setting, b"")? + self.newline + &lines;
        }

        let mut unplaced = Some(lines);
        for (directive, span) in entries {
            if setting.is_named(&directive.name) {
                let replacement = match unplaced.take_if(|_| last_origin == Some(&directive.origin)) {
                    Some(lines) => (span.clone(), lines),
                    None => (self.with_line_ending(span), String::new()),
                };
                self.replacements.push(replacement);
            }
        }
        self.additions.extend(unplaced);
        Ok(())
    }

    /// Puts these in place of all the mentions of `name`: where the first was, or else at the end.
    fn set_mentions<'m>(&mut self, name: &str, mentions: impl Iterator<Item = &'m Mention>) {
        let mentions: Vec<_> = mentions.map(|words| redis_format::spell_mention(words)).collect();
        let mut unplaced = (!mentions.is_empty()).then(|| match self.document.format {
            Format::Redis => format!("{name} {}", mentions.join(&format!("{}{name} ", self.newline))),
            Format::Toml => format!("{name} = {}", toml::Value::from(mentions)),
        });
        let mut spans: Vec<_> = self.document.mentions(name).map(|(_, span)| span).collect();
        // In TOML they share one key.
        spans.dedup();
        for span in spans {
            let removal = (self.with_line_ending(span), String::new());
            self.replacements.push(unplaced.take().map_or(removal, |lines| (span.clone(), lines)));
        }
        self.additions.extend(unplaced);
    }

    /// Extends `span` over the end of its line, unless a comment is there.
    fn with_line_ending(&self, span: &Range<usize>) -> Range<usize> {
        let ends_line = self.document.text[span.end..].starts_with(self.newline.as_bytes());
        span.start..span.end + if ends_line { self.newline.len() } else { 0 }
    }

    fn finish(mut self) -> Vec<u8> {
        let mut text = self.document.text.clone();
        self.replacements.sort_by_key(|(span, _)| span.start);
        for (span, lines) in self.replacements.into_iter().rev() {
            text.splice(span, lines.into_bytes());
        }
        if !self.additions.is_empty() {
            if !contains(&text, HEADING) {
                self.additions.insert(0, HEADING.into());
            }
            if text.last().is_some_and(|&byte| byte != b'\n') {
                text.extend(self.newline.bytes());
            }
            text.extend((self.additions.join(self.newline) + self.newline).bytes());
        }
        text
    }
}

fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

/// Leaves either the old contents or the new, even after a crash. A symbolic link stays a link.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let dir = path.parent().ok_or(ErrorKind::InvalidInput)?;
    // It starts readable by its owner alone, which suits a new file that may hold a password.
    let mut file = NamedTempFile::new_in(dir)?;
    if let Ok(old) = fs::metadata(&path) {
        // Only root may give a file away; anyone else keeps the group if they can.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(dir)?.sync_all()
}
