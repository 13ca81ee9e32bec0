//! The fold: a combiner for counts, sums, extremes and variances by key.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, make_array};
use arrow_buffer::OffsetBuffer;
use arrow_data::ArrayData;
use foldhash::HashMap;

use crate::columns::{Field, Numbers, Primitive, array, lists};

/// So many rows show whether keys repeat.
const ROWS_TO_JUDGE_BY: usize = 16_000;
const SLOTS_FOR_A_ROW: usize = 4;

/// Numbers texts from 0, in the order in which they first come.
#[derive(Default)]
pub struct Dictionary {
    short: HashMap<u128, u32>,
    long: HashMap<Box<[u8]>, u32>,
}

impl Dictionary {
    #[inline(always)]
    pub fn number_of(&mut self, text: Field) -> u32 {
        let known = match text.short_key() {
            Some(key) => self.short.get(&key),
            None => self.long.get(text.bytes()),
        };
        known.copied().unwrap_or_else(|| self.add(text))
    }

    #[cold]
    fn add(&mut self, text: Field) -> u32 {
        let next = (self.short.len() + self.long.len()) as u32;
        match text.short_key() {
            Some(key) => self.short.insert(key, next),
            None => self.long.insert(text.bytes().into(), next),
        };
        next
    }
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

    /// For a key of one integer. Ids often lie close, and then an array can number them.
    pub fn of_close_integers(chunks: &[&[i64]]) -> Option<Self> {
        let (keys, rows) = (|| chunks.iter().copied().flatten(), chunks.iter().map(|c| c.len()));
        let (low, rows) = (*keys().min()?, rows.sum());
        let span = usize::try_from(keys().max()?.abs_diff(low)).ok()?;
        (span < SLOTS_FOR_A_ROW * rows).then_some(())?;
        let (mut groups, mut numbers) = (Self::new(0, rows), vec![0u32; span + 1]);
        for (row, key) in (0..).zip(keys()) {
            let number = &mut numbers[key.abs_diff(low) as usize];
            if *number == 0 {
                groups.first_rows.push(row);
                *number = groups.first_rows.len() as u32;
            }
            groups.of_rows.push(*number - 1);
        }
        Some(groups)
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
                *group = if part == 0 { own } else { *pairs.entry(pair).or_insert(next) };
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
    /// `None` if a sum overflows, or isn't finite.
    pub fn totals(&self, numbers: Numbers, with_variance: bool) -> Option<Parts> {
        self.totals_of_chunks(&[make_array(numbers.finish())], with_variance)
    }

    pub fn totals_of_chunks(&self, chunks: &[ArrayRef], with_variance: bool) -> Option<Parts> {
        match chunks.first()?.data_type().is_floating() {
            true => self.totals_as::<Float64Type>(chunks, with_variance),
            false => self.totals_as::<Int64Type>(chunks, with_variance),
        }
    }

    /// A list of each group's values, as floats, for exact quantiles.
    pub fn lists(&self, chunks: &[ArrayRef]) -> ArrayData {
        let mut lengths = vec![0; self.first_rows.len()];
        self.each_float(chunks, |group, _| lengths[group] += 1);
        let offsets = OffsetBuffer::<i64>::from_lengths(lengths);
        let (mut next, mut values) =
            (offsets.to_vec(), vec![0.0; offsets[offsets.len() - 1] as usize]);
        self.each_float(chunks, |group, value| {
            values[next[group] as usize] = value;
            next[group] += 1;
        });
        lists(offsets, values)
    }

    #[inline(always)]
    fn each_float(&self, chunks: &[ArrayRef], mut take: impl FnMut(usize, f64)) {
        match chunks[0].data_type().is_floating() {
            true => self.each_value::<Float64Type>(chunks, take),
            false => self.each_value::<Int64Type>(chunks, |group, n| take(group, n as f64)),
        }
    }

    /// Gives each value that isn't missing, with its group.
    #[inline(always)]
    fn each_value<A: ArrowPrimitiveType>(
        &self,
        chunks: &[ArrayRef],
        mut take: impl FnMut(usize, A::Native),
    ) {
        let mut groups = &self.of_rows[..];
        for chunk in chunks.iter().map(|chunk| chunk.as_primitive::<A>()) {
            let values = chunk.values();
            match chunk.nulls() {
                Some(nulls) => {
                    nulls.valid_indices().for_each(|row| take(groups[row] as usize, values[row]))
                }
                None => groups
                    .iter()
                    .zip(values)
                    .for_each(|(&group, &value)| take(group as usize, value)),
            }
            groups = &groups[chunk.len()..];
        }
    }

    fn totals_as<A: ArrowPrimitiveType<Native: Summable>>(
        &self,
        chunks: &[ArrayRef],
        with_variance: bool,
    ) -> Option<Parts> {
        let mut totals = vec![Totals::<A::Native>::NONE; self.first_rows.len()];
        self.each_value::<A>(chunks, |group, value| totals[group].add(value));
        totals.iter().all(|total| total.sum.is_sound(total.error)).then_some(())?;
        let filled = || Some(totals.iter().map(|total| total.count > 0).collect());
        let least = array(totals.iter().map(|total| total.min).collect(), filled());
        let mut parts = vec![
            ("count", array(totals.iter().map(|total| total.count).collect(), None)),
            ("sum", array(totals.iter().map(|total| total.sum).collect(), None)),
            ("min", least.clone()),
            ("max", array(totals.iter().map(|total| total.max).collect(), filled())),
        ];
        if with_variance {
            let offset = |group: usize, value: A::Native| value.above(totals[group].min);
            let (mut lifts, mut squares) = (vec![0.0; totals.len()], vec![0.0; totals.len()]);
            self.each_value::<A>(chunks, |group, value| lifts[group] += offset(group, value));
            lifts.iter_mut().zip(&totals).for_each(|(lift, total)| *lift /= total.count as f64);
            self.each_value::<A>(chunks, |group, value| {
                squares[group] += (offset(group, value) - lifts[group]).powi(2)
            });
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
    /// What a sum of floats has lost by rounding, or whether one of integers has overflowed.
    error: T,
    min: T,
    max: T,
}

impl<T: Summable> Totals<T> {
    const NONE: Self = Self { count: 0, sum: T::ZERO, error: T::ZERO, min: T::MAX, max: T::MIN };

    #[inline(always)]
    fn add(&mut self, value: T) {
        self.count += 1;
        (self.sum, self.error) = value.added_to(self.sum, self.error);
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
    }
}

trait Summable: Primitive {
    const ZERO: Self;
    const MIN: Self;
    const MAX: Self;
    fn added_to(self, sum: Self, error: Self) -> (Self, Self);
    fn is_sound(&self, error: Self) -> bool;
    fn above(self, least: Self) -> f64;
}

impl Summable for i64 {
    const ZERO: Self = 0;
    const MIN: Self = i64::MIN;
    const MAX: Self = i64::MAX;

    fn added_to(self, sum: Self, error: Self) -> (Self, Self) {
        let (total, overflows) = sum.overflowing_add(self);
        (total, error | Self::from(overflows))
    }

    fn is_sound(&self, error: Self) -> bool {
        error == 0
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
    fn added_to(self, sum: Self, error: Self) -> (Self, Self) {
        let total = sum + (self - error);
        (total, (total - sum) - (self - error))
    }

    fn is_sound(&self, _: Self) -> bool {
        self.is_finite()
    }

    fn above(self, least: Self) -> f64 {
        self - least
    }
}
