//! The fold: a combiner for counts, sums, extremes and variances by key.

use std::hash::Hash;

use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use foldhash::HashMap;

use crate::columns::{Field, Numbers, Primitive, Values, array};

/// So many rows show whether keys repeat.
const ROWS_TO_JUDGE_BY: usize = 16_000;

/// Numbers texts from 0, in the order in which they first come.
#[derive(Default)]
pub struct Dictionary {
    short: HashMap<u128, u32>,
    long: HashMap<Box<[u8]>, u32>,
}

impl Dictionary {
    #[inline]
    pub fn number_of(&mut self, text: Field) -> u32 {
        let (bytes, next) = (text.bytes(), (self.short.len() + self.long.len()) as u32);
        if bytes.len() < 16 {
            return numbered(&mut self.short, text.packed() | (bytes.len() as u128) << 120, next);
        }
        self.long
            .get(bytes)
            .copied()
            .unwrap_or_else(|| numbered(&mut self.long, bytes.into(), next))
    }
}

#[inline]
fn numbered<K: Hash + Eq>(known: &mut HashMap<K, u32>, key: K, next: u32) -> u32 {
    known.get(&key).copied().unwrap_or_else(|| *known.entry(key).or_insert(next))
}

/// Tells each row's group. Rows are in one group if their keys are written alike.
pub struct Groups {
    /// For each part of the key: its texts, and their pairs with the groups of the parts before.
    parts: Vec<(Dictionary, HashMap<u64, u32>)>,
    of_rows: Vec<u32>,
    pub first_rows: Vec<u32>,
}

impl Groups {
    pub fn new(parts: usize, rows: usize) -> Self {
        let parts = (0..parts).map(|_| Default::default()).collect();
        Self { parts, of_rows: Vec::with_capacity(rows), first_rows: vec![] }
    }

    /// Takes so many more rows. `texts` gives one part of their keys.
    /// `None` once keys repeat too rarely for a combiner to pay.
    pub fn extend<'a, I: Iterator<Item = Field<'a>>>(
        &mut self,
        rows: usize,
        texts: impl Fn(usize) -> I,
    ) -> Option<()> {
        let first = self.of_rows.len();
        self.of_rows.resize(first + rows, 0);
        let groups = &mut self.of_rows[first..];
        for (part, (dictionary, pairs)) in self.parts.iter_mut().enumerate() {
            for (group, text) in groups.iter_mut().zip(texts(part)) {
                let (own, next) = (dictionary.number_of(text), pairs.len() as u32);
                let pair = u64::from(*group) << 32 | u64::from(own);
                *group = if part == 0 { own } else { numbered(pairs, pair, next) };
            }
        }
        for (row, &group) in (first as u32..).zip(&*groups) {
            if group as usize == self.first_rows.len() {
                self.first_rows.push(row);
            }
        }
        let seen = self.of_rows.len();
        (seen < ROWS_TO_JUDGE_BY || 4 * self.first_rows.len() < 3 * seen).then_some(())
    }

    /// The number of rows in each.
    pub fn sizes(&self) -> ArrayData {
        let mut sizes = vec![0i64; self.first_rows.len()];
        self.of_rows.iter().for_each(|&group| sizes[group as usize] += 1);
        array(sizes, None)
    }

    /// The parts of the partial states of a column, named as in `patterns/aggregates.py`.
    /// `None` if a sum of integers overflows.
    pub fn totals(&self, mut numbers: Numbers, with_variance: bool) -> Option<Parts> {
        let nulls = numbers.nulls.finish();
        match &numbers.values {
            Values::Integers(values) => self.totals_of(values, nulls, with_variance),
            Values::Floats(values) => self.totals_of(values, nulls, with_variance),
        }
    }

    fn totals_of<T: Summable>(
        &self,
        values: &[T],
        nulls: Option<NullBuffer>,
        with_variance: bool,
    ) -> Option<Parts> {
        let rows = self.of_rows.iter().zip(values).enumerate();
        let present = rows
            .filter(|(row, _)| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
            .map(|(_, (&group, &value))| (group as usize, value));
        let mut totals = vec![Totals::<T>::NONE; self.first_rows.len()];
        for (group, value) in present.clone() {
            totals[group].add(value)?;
        }
        let filled = || Some(totals.iter().map(|total| total.count > 0).collect());
        let least = array(totals.iter().map(|total| total.min).collect(), filled());
        let mut parts = vec![
            ("count", array(totals.iter().map(|total| total.count).collect(), None)),
            ("sum", array(totals.iter().map(|total| total.sum).collect(), None)),
            ("min", least.clone()),
            ("max", array(totals.iter().map(|total| total.max).collect(), filled())),
        ];
        if with_variance {
            let offsets = present.map(|(group, value)| (group, value.above(totals[group].min)));
            let (mut lifts, mut squares) = (vec![0.0; totals.len()], vec![0.0; totals.len()]);
            offsets.clone().for_each(|(group, offset)| lifts[group] += offset);
            lifts.iter_mut().zip(&totals).for_each(|(lift, total)| *lift /= total.count as f64);
            offsets.for_each(|(group, offset)| squares[group] += (offset - lifts[group]).powi(2));
            let (lifts, squares) = (array(lifts, filled()), array(squares, filled()));
            parts.extend([("origin", least), ("lift", lifts), ("squares", squares)]);
        }
        Some(parts)
    }
}

/// A row for each group.
pub struct Folded {
    pub first_rows: ArrayData,
    pub sizes: ArrayData,
    pub keys: Vec<ArrayData>,
    pub totals: Vec<Parts>,
}

pub type Parts = Vec<(&'static str, ArrayData)>;

#[derive(Clone)]
struct Totals<T> {
    count: i64,
    sum: T,
    rounding: T,
    min: T,
    max: T,
}

impl<T: Summable> Totals<T> {
    const NONE: Self = Self { count: 0, sum: T::ZERO, rounding: T::ZERO, min: T::MAX, max: T::MIN };

    #[inline]
    fn add(&mut self, value: T) -> Option<()> {
        self.count += 1;
        self.sum = value.added_to(self.sum, &mut self.rounding)?;
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
        Some(())
    }
}

trait Summable: Primitive {
    const ZERO: Self;
    const MIN: Self;
    const MAX: Self;
    fn added_to(self, sum: Self, rounding: &mut Self) -> Option<Self>;
    fn above(self, least: Self) -> f64;
}

impl Summable for i64 {
    const ZERO: Self = 0;
    const MIN: Self = i64::MIN;
    const MAX: Self = i64::MAX;

    fn added_to(self, sum: Self, _: &mut Self) -> Option<Self> {
        sum.checked_add(self)
    }

    fn above(self, least: Self) -> f64 {
        self.abs_diff(least) as f64
    }
}

impl Summable for f64 {
    const ZERO: Self = 0.0;
    const MIN: Self = f64::MIN;
    const MAX: Self = f64::MAX;

    /// Kahan's summation, as in Polars.
    fn added_to(self, sum: Self, rounding: &mut Self) -> Option<Self> {
        let corrected = self - *rounding;
        let total = sum + corrected;
        *rounding = (total - sum) - corrected;
        Some(total)
    }

    fn above(self, least: Self) -> f64 {
        self - least
    }
}
