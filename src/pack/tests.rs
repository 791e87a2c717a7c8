//! Seeded property tests of the index, against a list searched from end to end.

use super::entry::Entry;
use super::index::Index;
use alloc::{string::String, vec::Vec};
use framemill_core::assets::{AssetPath, ErrorKind};

/// Each group's spellings differ only by case or Unicode form.
const SPELLINGS: &[&[&str]] = &[&["a", "A"], &["é", "É", "e\u{301}"], &["b c"], &["σ", "ς", "Σ"]];

/// A path, and its groups, which are equal for paths that look alike.
fn any_path(random: &mut impl FnMut(usize) -> usize) -> (String, Vec<usize>) {
    let groups: Vec<_> = (0..=random(3)).map(|_| random(SPELLINGS.len())).collect();
    let parts = groups.iter().map(|&group| SPELLINGS[group][random(SPELLINGS[group].len())]);
    (parts.collect::<Vec<_>>().join("/"), groups)
}

#[test]
fn the_index_agrees_with_a_list() {
    let mut outcomes = [0; 4];
    for mut state in 0..300_u64 {
        let random = &mut move |below: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x9e37_79b9);
            (state >> 33) as usize % below
        };
        let mut index = Index::default();
        let mut list = Vec::<(String, Vec<usize>, u64)>::new();
        for header in 0..random(60) as u64 {
            let (path, groups) = any_path(random);
            let method = rawzip::CompressionMethod::STORE;
            let entry = Entry {
                header,
                packed_size: 0,
                size: 0,
                crc: 0,
                method,
                is_encrypted: false,
                is_link: false,
            };
            index.insert(AssetPath::new(&path).unwrap(), entry);
            match list.iter_mut().find(|known| known.0 == path) {
                Some(known) => known.2 = header,
                None => list.push((path, groups, header)),
            }
        }
        assert!(index.paths().eq(list.iter().map(|known| known.0.as_str())));

        for _ in 0..40 {
            let (path, groups) = any_path(random);
            let alike: Vec<_> = list.iter().filter(|known| known.1 == groups).collect();
            let (outcome, expected) = match (alike.iter().find(|known| known.0 == path), &alike[..])
            {
                (Some(exact), _) => (0, Ok(exact.2)),
                (None, [only]) => (1, Ok(only.2)),
                (None, []) => (2, Err(ErrorKind::NotFound)),
                (None, _) => (3, Err(ErrorKind::InvalidName)),
            };
            let found =
                index.find(&path).map(|(_, entry)| entry.header).map_err(|error| error.kind());
            assert_eq!(found, expected, "{path}");
            outcomes[outcome] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}
