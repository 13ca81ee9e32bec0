//! The rows that `cat` leaves in the middle of a file: its header again, and titles above that.

use super::rows::Rows;

/// Finds the rows that may repeat the header, in any order and letter case.
pub struct Header {
    names: Vec<String>,
    position: usize,
    /// A bit for the length of each name, by the byte that it may start with.
    lengths: [u64; 256],
}

impl Header {
    pub fn new(names: Vec<String>, position: usize) -> Self {
        let mut lengths = [0; 256];
        for name in names.iter().flat_map(|name| [name.clone(), name.to_uppercase()]) {
            // Doubled quotes make a field longer than its name.
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let length = if is_plain { 1 << (name.len() % 64) } else { u64::MAX };
            name.bytes().take(1).for_each(|first| lengths[usize::from(first)] |= length);
        }
        Self { names, position, lengths }
    }

    #[inline(always)]
    pub fn may_be_repeated_by(&self, rows: &Rows, row: usize) -> bool {
        let word = rows.field(row, self.position).bytes();
        let is_likely =
            |&first: &u8| self.lengths[usize::from(first)] >> (word.len() % 64) & 1 == 1;
        word.first().is_some_and(is_likely) && self.has_only_names(rows, row)
    }

    #[cold]
    fn has_only_names(&self, rows: &Rows, row: usize) -> bool {
        (0..rows.width).all(|position| {
            let field = rows.field(row, position);
            let text = rows.with_single_quotes(field).unwrap_or_else(|| field.bytes().into());
            self.names.contains(&String::from_utf8_lossy(&text).to_lowercase())
        })
    }
}

/// Finds the rows that start with one of some texts, in any letter case.
pub struct Titles {
    texts: Vec<Vec<u8>>,
    /// A bit for each text at each byte that may be its first, and its fourth.
    bytes: [[u8; 256]; 2],
}

impl Titles {
    const TELLING: [usize; 2] = [0, 3];

    pub fn new(texts: Vec<Vec<u8>>) -> Self {
        let mut bytes = [[0; 256]; 2];
        for (number, text) in texts.iter().enumerate() {
            for (marks, at) in bytes.iter_mut().zip(Self::TELLING) {
                let mut mark = |byte: u8| marks[usize::from(byte)] |= 1 << (number % 8);
                match text.get(at) {
                    Some(b) => {
                        [b.to_ascii_lowercase(), b.to_ascii_uppercase()].into_iter().for_each(mark)
                    }
                    None => (0..=255).for_each(&mut mark),
                }
            }
        }
        Self { texts, bytes }
    }

    #[inline(always)]
    pub fn has_start_of(&self, row: &[u8]) -> bool {
        let marks = |n: usize| {
            row.get(Self::TELLING[n]).map_or(u8::MAX, |&b| self.bytes[n][usize::from(b)])
        };
        let starts =
            |text: &Vec<u8>| row.get(..text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text));
        marks(0) & marks(1) != 0 && self.texts.iter().any(starts)
    }
}
