//! Reads the members that the schema left as text. It allocates only for strings and errors, and a
//! member of the wrong type is an error for its reader alone.
//!
//! serde has checked the text's syntax. Each call passes over a value once, so take an object's
//! members together with [`Json::fields`].

use alloc::{boxed::Box, format, string::String};
use core::str::Chars;
use serde_json::value::RawValue;

/// The text of a member, which is valid JSON of any type.
pub(super) type Raw = Option<Box<RawValue>>;

/// One value, or the lack of one.
#[derive(Clone, Copy)]
pub(super) struct Json<'a> {
    /// What an error calls it.
    name: &'static str,
    /// Empty if it is absent.
    text: &'a str,
}

impl<'a> Json<'a> {
    pub(super) fn new(name: &'static str, raw: &'a Raw) -> Self {
        Self::of_text(name, raw.as_ref().map_or("", |raw| raw.get()))
    }

    /// `text` must be valid JSON with no space around it, or empty.
    pub(super) fn of_text(name: &'static str, text: &'a str) -> Self {
        Self { name, text: if text == "null" { "" } else { text } }
    }

    pub(super) fn text(self) -> &'a str {
        self.text
    }

    pub(super) fn is_present(self) -> bool {
        !self.text.is_empty()
    }

    pub(super) fn optional<T>(
        self,
        read: fn(Self) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        self.is_present().then(|| read(self)).transpose()
    }

    /// An object's members of these names. Of a repeated key the last counts.
    pub(super) fn fields<const N: usize>(
        self,
        names: [&'static str; N],
    ) -> Result<[Self; N], String> {
        if self.is_present() && !self.text.starts_with('{') {
            return Err(self.is_not("an object"));
        }
        let mut fields = names.map(|name| Self { name, text: "" });
        for (key, value) in self.members() {
            if let Some(field) = fields.iter_mut().find(|field| key.is(field.name)) {
                field.text = value.text;
            }
        }
        Ok(fields)
    }

    /// One member, which is absent too if this is not an object.
    pub(super) fn get(self, name: &'static str) -> Self {
        self.fields([name]).map_or(Self { name, text: "" }, |[field]| field)
    }

    /// The keys and values of an object. Anything else has none.
    pub(super) fn members(self) -> Members<'a> {
        Members(self.inside('{'))
    }

    /// The items of an array. One that is absent has none.
    pub(super) fn items(self) -> Result<Items<'a>, String> {
        if self.is_present() && !self.text.starts_with('[') {
            return Err(self.is_not("an array"));
        }
        Ok(self.inside('['))
    }

    fn inside(self, bracket: char) -> Items<'a> {
        let rest = self.text.strip_prefix(bracket).map_or("", |rest| &rest[..rest.len() - 1]);
        Items { name: self.name, rest }
    }

    pub(super) fn number(self) -> Result<f32, String> {
        // Through `f64`, as serde reads the schema's numbers, so that equal texts give equal bits.
        let number = self.text.parse::<f64>().map(|number| number as f32);
        number.ok().filter(|number| number.is_finite()).ok_or_else(|| self.is_not("a number"))
    }

    pub(super) fn numbers<const N: usize>(self) -> Result<[f32; N], String> {
        if self.items()?.count() != N {
            return Err(self.is_not(&format!("{N} numbers")));
        }
        let mut numbers = [0.0; N];
        for (number, item) in numbers.iter_mut().zip(self.items()?) {
            *number = item.number()?;
        }
        Ok(numbers)
    }

    /// A whole number, which may be written `5.0`.
    pub(super) fn index(self) -> Result<usize, String> {
        self.text.parse().or_else(|_| match self.text.parse::<f64>() {
            Ok(number) if f64::from(number as u32) == number => Ok(number as usize),
            _ => Err(self.is_not("a whole number")),
        })
    }

    /// What is between the quotation marks of a string, with any escapes left in.
    pub(super) fn unquoted(self) -> Option<&'a str> {
        self.text.strip_prefix('"')?.strip_suffix('"')
    }

    /// Whether it is the string `word`.
    pub(super) fn is(self, word: &str) -> bool {
        let Some(inner) = self.unquoted() else { return false };
        // An escape is longer than what it stands for.
        inner == word
            || inner.len() > word.len()
                && inner.bytes().any(|byte| byte == b'\\')
                && Letters::new(inner).eq(word.encode_utf16())
    }

    /// A string, in an allocation no longer than its text.
    pub(super) fn string(self) -> Option<String> {
        let inner = self.unquoted()?;
        let mut string = String::with_capacity(inner.len());
        for letter in char::decode_utf16(Letters::new(inner)) {
            string.push(letter.unwrap_or(char::REPLACEMENT_CHARACTER));
        }
        Some(string)
    }

    pub(super) fn is_not(self, what: &str) -> String {
        let name = self.name;
        if self.is_present() {
            format!("{name:?} is not {what}")
        } else {
            format!("{name:?} is missing")
        }
    }
}

/// The values between two brackets.
#[derive(Clone)]
pub(super) struct Items<'a> {
    name: &'static str,
    rest: &'a str,
}

impl<'a> Iterator for Items<'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        let text = self.rest.as_bytes();
        let start = text.iter().position(|&byte| !is_separator(byte))?;
        let end = value_end(text, start);
        let value = Json::of_text(self.name, &self.rest[start..end]);
        self.rest = &self.rest[end..];
        Some(value)
    }
}

#[derive(Clone)]
pub(super) struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Json<'a>, Json<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':' | ..=b' ')
}

fn value_end(text: &[u8], start: usize) -> usize {
    match text[start] {
        b'"' => return string_end(text, start),
        b'[' | b'{' => {}
        _ => {
            let length = text[start..].iter().position(|&byte| is_separator(byte));
            return length.map_or(text.len(), |length| start + length);
        }
    }
    let mut depth = 0_usize;
    let mut at = start;
    while let Some(&byte) = text.get(at) {
        at = if byte == b'"' { string_end(text, at) } else { at + 1 };
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth == 1 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    at
}

/// Just past the string that opens at `start`, or the end of the text if it never closes.
pub(super) fn string_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

/// The UTF-16 units that the text of a string stands for, since that is what its escapes give.
pub(super) struct Letters<'a> {
    text: Chars<'a>,
    second_half: Option<u16>,
}

impl<'a> Letters<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text: text.chars(), second_half: None }
    }
}

impl Iterator for Letters<'_> {
    type Item = u16;

    fn next(&mut self) -> Option<u16> {
        if let Some(unit) = self.second_half.take() {
            return Some(unit);
        }
        let letter = match self.text.next()? {
            '\\' => match self.text.next()? {
                'b' => '\u{8}',
                'f' => '\u{c}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => {
                    let (digits, rest) = self.text.as_str().split_at_checked(4)?;
                    self.text = rest.chars();
                    return u16::from_str_radix(digits, 16).ok();
                }
                other => other,
            },
            other => other,
        };
        let mut units = [0; 2];
        let units = letter.encode_utf16(&mut units);
        self.second_half = units.get(1).copied();
        Some(units[0])
    }
}
