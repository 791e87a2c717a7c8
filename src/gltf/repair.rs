//! Rewrites what glTF allows and serde refuses: an integer written `5.0` or `5e0`, and a key that
//! is repeated. What follows a change keeps its line and column, for the sake of errors.

use super::json::{self, Letters};
use super::schema::Document;
use crate::parse;
use crate::reservation::Reservation;
use alloc::{string::String, vec::Vec};
use core::fmt::{self, Write};
use core::ops::Range;
use framemill_core::assets::AssetError;

/// Below this depth serde reads no struct. Stopping there also bounds how often a byte is blanked.
const DEEPEST: usize = 8;

/// Parses a repaired copy of `text`. The inner error is a fault that is left.
pub(super) async fn parse(
    text: &str,
    room: &mut Reservation<'_>,
) -> Result<Result<Document, String>, AssetError> {
    struct Length(usize);
    impl Write for Length {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            self.0 += more.len();
            Ok(())
        }
    }
    // `1e9` grows when it is written out, so the copy is measured before it is made.
    let mut length = Length(0);
    write_plain_integers(text, &mut length).expect("counting cannot fail");
    room.keep(length.0 as u64).await?;
    let mut plain = String::with_capacity(length.0);
    write_plain_integers(text, &mut plain).expect("a string takes any text");

    let most_keys = most_open_keys(plain.as_bytes());
    room.scratch(most_keys as u64 * size_of::<Member>() as u64).await?;
    let plain = blank_repeated_keys(plain, most_keys);

    let parsed = parse::json::parser().parse(&plain, room).await;
    room.release(length.0 as u64);
    parsed
}

fn write_plain_integers(mut text: &str, plain: &mut impl Write) -> fmt::Result {
    while let Some(start) = text.find(|letter| matches!(letter, '"' | '0'..='9')) {
        let (before, rest) = text.split_at(start);
        let mut letters = rest.bytes().skip(1);
        let mut escaped = false;
        let inner = if rest.starts_with('"') {
            letters
                .position(|byte| {
                    let ends = !escaped && byte == b'"';
                    escaped = !escaped && byte == b'\\';
                    ends
                })
                .map(|at| at + 1)
        } else {
            letters.position(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
        };
        let token;
        (token, text) = rest.split_at(inner.map_or(rest.len(), |inner| inner + 1));
        plain.write_str(before)?;
        match token.parse::<f64>() {
            Ok(number) if f64::from(number as u32) == number => {
                let integer = number as u32;
                write!(plain, "{integer}")?;
                // Spaces keep what follows in its column.
                let digits = integer.checked_ilog10().unwrap_or(0) as usize + 1;
                (digits..token.len()).try_for_each(|_| plain.write_char(' '))?;
            }
            _ => plain.write_str(token)?,
        }
    }
    plain.write_str(text)
}

/// A member of an object that is still open.
struct Member {
    /// With its quotation marks.
    key: Range<usize>,
    /// Where the next member's key starts.
    end: usize,
}

enum Token {
    Open,
    Close,
    Key(Range<usize>),
}

/// The next brace or key from `at`, which is moved past it. The text need not be valid.
fn next_token(text: &[u8], at: &mut usize) -> Option<Token> {
    loop {
        let start = *at;
        *at += 1;
        match text.get(start)? {
            b'{' => return Some(Token::Open),
            b'}' => return Some(Token::Close),
            b'"' => {
                *at = json::string_end(text, start);
                if text[*at..].trim_ascii_start().starts_with(b":") {
                    return Some(Token::Key(start..*at));
                }
            }
            _ => {}
        }
    }
}

/// The most members that [`blank_repeated_keys`] has to remember at once.
fn most_open_keys(text: &[u8]) -> usize {
    let mut counts = [0; DEEPEST + 1];
    let mut depth = 0_usize;
    let mut most = 0;
    let mut at = 0;
    while let Some(token) = next_token(text, &mut at) {
        match token {
            Token::Open => depth += 1,
            Token::Key(_) if depth <= DEEPEST => {
                counts[depth] += 1;
                most = most.max(counts.iter().sum());
            }
            Token::Key(_) => {}
            Token::Close => {
                if depth <= DEEPEST {
                    counts[depth] = 0;
                }
                depth = depth.saturating_sub(1);
            }
        }
    }
    most
}

/// Replaces with spaces each member whose key comes again in the same object.
fn blank_repeated_keys(text: String, most_keys: usize) -> String {
    let mut text = text.into_bytes();
    let mut members: Vec<Member> = Vec::with_capacity(most_keys);
    // For each open object, the place in `members` of its first.
    let mut firsts = [0; DEEPEST + 1];
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(token) = next_token(&text, &mut at) {
        match token {
            Token::Open => {
                depth += 1;
                if depth <= DEEPEST {
                    firsts[depth] = members.len();
                }
            }
            Token::Key(key) if depth <= DEEPEST => {
                if let Some(previous) = members[firsts[depth]..].last_mut() {
                    previous.end = key.start;
                }
                members.push(Member { end: key.end, key });
            }
            Token::Key(_) => {}
            Token::Close => {
                if depth <= DEEPEST {
                    blank_all_but_last(&mut text, &mut members[firsts[depth]..]);
                    members.truncate(firsts[depth]);
                }
                depth = depth.saturating_sub(1);
            }
        }
    }
    String::from_utf8(text).expect("whole characters were replaced")
}

fn blank_all_but_last(text: &mut [u8], members: &mut [Member]) {
    fn key<'a>(text: &'a [u8], member: &Member) -> Letters<'a> {
        Letters::new(str::from_utf8(&text[member.key.clone()]).unwrap_or_default())
    }
    members.sort_unstable_by(|a, b| {
        key(text, a).cmp(key(text, b)).then(a.key.start.cmp(&b.key.start))
    });
    for pair in members.windows(2) {
        if key(text, &pair[0]).eq(key(text, &pair[1])) {
            let earlier = &mut text[pair[0].key.start..pair[0].end];
            earlier.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
    }
}
