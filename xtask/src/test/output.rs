//! The lines that test programs print for the matrix to read.

/// A line that says something to the matrix.
#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    /// `test NAME ... ok`, from a unit or documentation test.
    Test { name: &'a str, passed: bool },
    /// `test [KIND] NAME ... ok` from the native runner, or `case NAME ... ok` from another.
    Case { kind: Option<&'a str>, name: &'a str, passed: bool },
    /// `test [KIND] NAME ... ignored (REASON)`. A case that gives no reason counts as left out.
    Skipped { name: &'a str, reason: &'a str },
    /// `digest NAME VALUE`
    Digest { name: &'a str, value: &'a str },
    /// `measured TEXT`
    Measured(&'a str),
}

impl<'a> Line<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (word, rest) = line.split_once(' ')?;
        match word {
            "test" => {
                if let Some((name, reason)) = rest.split_once(" ... ignored (") {
                    let (_kind, name) = name.split_once(']')?;
                    return Some(Self::Skipped {
                        name: name.trim(),
                        reason: reason.strip_suffix(')')?,
                    });
                }
                let (name, passed) = verdict(rest)?;
                match name.strip_prefix('[').and_then(|name| name.split_once(']')) {
                    Some((kind, name)) => {
                        Some(Self::Case { kind: Some(kind), name: name.trim(), passed })
                    }
                    None => Some(Self::Test { name, passed }),
                }
            }
            "case" => {
                let (name, passed) = verdict(rest)?;
                Some(Self::Case { kind: None, name, passed })
            }
            "digest" => rest.rsplit_once(' ').map(|(name, value)| Self::Digest { name, value }),
            "measured" => Some(Self::Measured(rest)),
            _ => None,
        }
    }
}

/// The name before the dots and whether it passed, unless it was ignored or never ended.
fn verdict(text: &str) -> Option<(&str, bool)> {
    let (name, verdict) = text.rsplit_once(" ... ")?;
    match verdict.split_whitespace().next()? {
        "ok" => Some((name, true)),
        "FAILED" => Some((name, false)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_makes_a_test_a_case() {
        assert_eq!(
            Line::parse("test a::b ... ok"),
            Some(Line::Test { name: "a::b", passed: true })
        );
        assert_eq!(
            Line::parse("test [native]     padded     ... FAILED"),
            Some(Line::Case { kind: Some("native"), name: "padded", passed: false })
        );
        assert_eq!(Line::parse("test [native] cut_short ..."), None);
    }
}
