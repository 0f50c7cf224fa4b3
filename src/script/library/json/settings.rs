//! The settings of one copy of `cjson`, which lie as one string in a table that its functions share.

use std::ffi::CStr;
use std::ops::{Index, RangeInclusive};

use self::Setting::*;
use crate::script::fault::{Fault, Result};
use crate::script::value::{DIGITS, Value};
use crate::script::vm::{Native, Stack};

#[derive(Clone, Copy)]
pub enum Setting {
    SparseAsObject,
    SparseRatio,
    SparseSafeLength,
    EncodeDepth,
    DecodeDepth,
    Precision,
    KeepBuffer,
    /// An index into `CHOICES`.
    EncodeInvalid,
    DecodeInvalid,
    MarkArrays,
}

const DEFAULTS: Settings = Settings([0, 2, 10, 1000, 1000, DIGITS as u32, 1, 0, 1, 0]);
const CHOICES: [&str; 3] = ["off", "on", "null"];
const ANY: i64 = i32::MAX as i64;

/// Each sets what it is given, and returns what is then in force.
pub const NATIVES: &[(&CStr, Native)] = &[
    (c"encode_sparse_array", |stack| {
        let forms = [Form::Choice(2), Form::Number(0..=ANY), Form::Number(0..=ANY)];
        configure(stack, SparseAsObject, &forms)
    }),
    (c"encode_max_depth", |stack| configure(stack, EncodeDepth, &[Form::Number(1..=ANY)])),
    (c"decode_max_depth", |stack| configure(stack, DecodeDepth, &[Form::Number(1..=ANY)])),
    (c"encode_number_precision", |stack| configure(stack, Precision, &[Form::Number(1..=DIGITS as i64)])),
    (c"encode_keep_buffer", |stack| configure(stack, KeepBuffer, &[Form::Choice(2)])),
    (c"encode_invalid_numbers", |stack| configure(stack, EncodeInvalid, &[Form::Choice(3)])),
    (c"decode_invalid_numbers", |stack| configure(stack, DecodeInvalid, &[Form::Choice(2)])),
    (c"decode_array_with_array_mt", |stack| configure(stack, MarkArrays, &[Form::Choice(2)])),
];

pub struct Settings([u32; 10]);

enum Form {
    /// Among this many of `CHOICES`, or a boolean.
    Choice(usize),
    Number(RangeInclusive<i64>),
}

impl Settings {
    /// Pushes the table, and returns its place.
    pub fn push_defaults(stack: &mut Stack) -> usize {
        let table = stack.push_table(1, 0);
        DEFAULTS.store(stack, table);
        table
    }

    /// Those of the function that is being called.
    pub fn of(stack: &mut Stack) -> Settings {
        let table = stack.push_companion();
        stack.push_element(table, 1);
        let Value::String(bytes) = stack.get(stack.top()) else { unreachable!("only `store` writes to the table") };
        Settings(std::array::from_fn(|at| u32::from_ne_bytes(bytes.as_chunks().0[at])))
    }

    fn store(&self, stack: &mut Stack, table: usize) {
        stack.push(self.0.map(u32::to_ne_bytes).as_flattened());
        stack.set_element(table, 1);
    }
}

impl Index<Setting> for Settings {
    type Output = u32;

    fn index(&self, setting: Setting) -> &u32 {
        &self.0[setting as usize]
    }
}

/// The arguments are for `first` and the settings that follow it.
fn configure(stack: &mut Stack, first: Setting, forms: &[Form]) -> Result<usize> {
    if stack.arguments() > forms.len() {
        return Err(Fault::argument(forms.len() + 1, "found too many arguments"));
    }
    let (mut settings, table) = (Settings::of(stack), stack.push_companion());
    for (index, form) in forms.iter().enumerate() {
        let at = first as usize + index;
        if let Some(given) = form.read(stack, index + 1)? {
            settings.0[at] = given;
            settings.store(stack, table);
        }
        match (form, settings.0[at]) {
            (Form::Number(_), number) => stack.push(f64::from(number)),
            (Form::Choice(_), choice @ 0..=1) => stack.push(choice == 1),
            (Form::Choice(_), choice) => stack.push(CHOICES[choice as usize]),
        }
    }
    Ok(forms.len())
}

impl Form {
    fn read(&self, stack: &mut Stack, number: usize) -> Result<Option<u32>> {
        Ok(Some(match (self, stack.argument(number)) {
            (_, Value::Nil) => return Ok(None),
            (Form::Choice(_), Value::Boolean(yes)) => yes.into(),
            (Form::Choice(count), _) => {
                let name = stack.string(number)?;
                let invalid = || Fault::argument(number, format!("invalid option '{}'", name.escape_ascii()));
                CHOICES[..*count].iter().position(|choice| choice.as_bytes() == name).ok_or_else(invalid)? as u32
            }
            (Form::Number(range), _) => {
                let outside =
                    || Fault::argument(1, format!("expected integer between {} and {}", range.start(), range.end()));
                Some(stack.integer(number)?).filter(|value| range.contains(value)).ok_or_else(outside)? as u32
            }
        }))
    }
}
