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
        if self.names.get(likely).is_some_and(|name| **name == *key) {
            Some(likely)
        } else if self.names.len() <= FEW {
            self.names.iter().position(|name| **name == *key)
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
