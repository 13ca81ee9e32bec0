//! The keys of objects, numbered from 0 in the order in which they first come.

use foldhash::HashMap;

/// Comparing so many costs less than a hash.
const FEW: usize = 8;

#[derive(Default)]
pub struct Keys {
    pub names: Vec<Box<[u8]>>,
    numbers: HashMap<Box<[u8]>, usize>,
}

impl Keys {
    /// Most files keep their keys in one order, so the `likely` one is tried first.
    #[inline(always)]
    pub fn find(&self, key: &[u8], likely: usize) -> Option<usize> {
        if self.names.get(likely).is_some_and(|name| are_equal(name, key)) {
            Some(likely)
        } else if self.names.len() <= FEW {
            self.names.iter().position(|name| are_equal(name, key))
        } else {
            self.numbers.get(key).copied()
        }
    }

    /// A new key is added.
    #[inline]
    pub fn number_of(&mut self, key: &[u8], likely: usize) -> usize {
        self.find(key, likely).unwrap_or_else(|| {
            self.numbers.insert(key.into(), self.names.len());
            self.names.push(key.into());
            self.names.len() - 1
        })
    }
}

/// Keys are short, so a call of `memcmp` costs more than it saves.
#[inline(always)]
fn are_equal(name: &[u8], key: &[u8]) -> bool {
    name.len() == key.len()
        && match name.len() {
            4..=8 => name[..4] == key[..4] && name.last_chunk::<4>() == key.last_chunk(),
            _ => name.first() == key.first() && name == key,
        }
}
