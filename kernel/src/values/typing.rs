//! The column for some values that `Rows` holds, as `layout.inferred` is for Python's objects.
//!
//! Each function reads the value at each of the `places`, and moves that place past it.

use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, Buffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::writing::{BOOLEAN, DICT, END, FLOAT, INTEGER, LIST, MANY, NONE, TUPLE};
use super::{ITEMS_MARK, LIST_MARK, RECORD_MARK, TUPLE_MARK, UNION_MARK};
use crate::columns::{Field, Texts, array};

/// The place of a row that another field of a union holds. It gets a null or an empty list.
const ABSENT: u32 = u32::MAX;
const TEXT: u8 = 0;
/// Lists of one length, and dicts with the same keys, get a field for each item up to so many.
const MOST_IN_A_LIST: usize = 8;
const MOST_IN_A_RECORD: usize = 50;
/// A field takes memory for all rows, so values that are so many times rarer get no fields.
const RARE: usize = 16;

/// What a value starts with, and for a tuple its length.
type Kind = (u8, u8);

#[inline(always)]
fn kind_at(bytes: &[u8], at: u32) -> Kind {
    match bytes[at as usize] {
        TUPLE => (TUPLE, bytes[at as usize + 1]),
        first @ NONE..=DICT => (first, 0),
        _ => (TEXT, 0),
    }
}

/// If it is `nullable`, a null may stand for None.
pub fn column(bytes: &[u8], places: &mut [u32], nullable: bool) -> ArrayData {
    let mut kinds: Vec<Kind> = vec![];
    for &at in places.iter().filter(|&&at| at != ABSENT) {
        let kind = kind_at(bytes, at);
        if kinds.last() != Some(&kind) && !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds.sort_unstable();
    match kinds[..] {
        [] => of_kind(bytes, places, (NONE, 0)),
        [(NONE, _)] if !nullable => union(bytes, places, &[(TEXT, 0), (NONE, 0)]),
        [only] => of_kind(bytes, places, only),
        [scalar @ (TEXT, _), (NONE, _)] | [(NONE, _), scalar @ (BOOLEAN..=FLOAT, _)]
            if nullable =>
        {
            of_kind(bytes, places, scalar)
        }
        _ => union(bytes, places, &kinds),
    }
}

fn union(bytes: &[u8], places: &mut [u32], kinds: &[Kind]) -> ArrayData {
    let tag = |&at: &u32| match at {
        ABSENT => 0,
        _ => kinds.iter().position(|&kind| kind == kind_at(bytes, at)).unwrap_or(0) as i64,
    };
    let tags: Vec<i64> = places.iter().map(tag).collect();
    let mut fields = vec![];
    for (tag, &kind) in (0..).zip(kinds) {
        let own = places.iter().zip(&tags).map(|(&at, &it)| if it == tag { at } else { ABSENT });
        let mut own: Vec<u32> = own.collect();
        fields.push((format!("{UNION_MARK}{tag}"), of_kind(bytes, &mut own, kind)));
        places
            .iter_mut()
            .zip(own)
            .filter(|(_, new)| *new != ABSENT)
            .for_each(|(at, new)| *at = new);
    }
    fields.insert(0, (UNION_MARK.into(), array(tags, None)));
    struct_of(fields)
}

fn of_kind(bytes: &[u8], places: &mut [u32], (kind, _): Kind) -> ArrayData {
    match kind {
        TEXT => texts(bytes, places),
        TUPLE | LIST | DICT => containers(bytes, places, kind),
        _ => numbers(bytes, places, kind),
    }
}

fn texts(bytes: &[u8], places: &mut [u32]) -> ArrayData {
    let mut texts = Texts::with_capacity(places.len());
    for at in places {
        let start = *at as usize;
        if *at == ABSENT || bytes[start] == NONE {
            texts.push_null();
            *at = at.saturating_add(1);
        } else {
            texts.push(Field::new(bytes, start, start + take_text(bytes, at).len()));
        }
    }
    texts.finish()
}

fn numbers(bytes: &[u8], places: &mut [u32], kind: u8) -> ArrayData {
    let (rows, mut nulls) = (places.len(), NullBufferBuilder::new(places.len()));
    let numbers = places.iter_mut().map(|at| {
        let is_null = *at == ABSENT || bytes[*at as usize] == NONE;
        let bits = if is_null { None } else { bytes[*at as usize + 1..].first_chunk() };
        nulls.append(!is_null);
        *at = at.saturating_add(if is_null { 1 } else { 9 });
        bits.map_or(0, |bits| u64::from_le_bytes(*bits))
    });
    let numbers: Vec<u64> = numbers.collect();
    let (data_type, buffer) = match kind {
        INTEGER => (DataType::Int64, Buffer::from_vec(numbers)),
        FLOAT => (DataType::Float64, Buffer::from_vec(numbers)),
        BOOLEAN => {
            let truths = BooleanBuffer::collect_bool(rows, |row| numbers[row] != 0);
            (DataType::Boolean, truths.into_inner())
        }
        _ => return ArrayData::new_null(&DataType::Null, rows),
    };
    let array = ArrayData::builder(data_type).len(rows).nulls(nulls.finish());
    array.add_buffer(buffer).build().expect("each row has a value")
}

fn containers(bytes: &[u8], places: &mut [u32], kind: u8) -> ArrayData {
    let (mut offsets, mut present) = (Vec::with_capacity(places.len() + 1), 0);
    let (mut total, mut least, mut most) = (0, usize::MAX, 0);
    for at in places.iter_mut() {
        offsets.push(total as i64);
        if *at != ABSENT {
            let count = take_count(bytes, at);
            (total, least, most) = (total + count, least.min(count), most.max(count));
            present += 1;
        }
    }
    offsets.push(total as i64);
    let are_alike = least == most && most > 0 && present * RARE >= places.len();
    if kind == TUPLE || (kind == LIST && are_alike && most <= MOST_IN_A_LIST) {
        let mark = if kind == TUPLE { TUPLE_MARK } else { LIST_MARK };
        return struct_of((0..most).map(|n| (format!("{mark}{n}"), column(bytes, places, true))));
    }
    if kind == DICT
        && are_alike
        && most <= MOST_IN_A_RECORD
        && let Some(names) = common_keys(bytes, places, most)
    {
        return struct_of(names.into_iter().map(|name| {
            places.iter_mut().for_each(|at| *at = at.saturating_add(name.len() as u32 + 1));
            (format!("{RECORD_MARK}{name}"), column(bytes, places, true))
        }));
    }
    let mut items = Vec::with_capacity(total);
    for (at, ends) in places.iter_mut().zip(offsets.windows(2)) {
        for _ in ends[0]..ends[1] {
            items.push(*at);
            (0..1 + usize::from(kind == DICT)).for_each(|_| skip(bytes, at));
        }
    }
    let offsets = Buffer::from_vec(offsets);
    if kind == LIST {
        return lists_of(column(bytes, &mut items, false), &offsets);
    }
    let keys = column(bytes, &mut items, true);
    let items = if total == 0 { keys } else { pairs_of(keys, column(bytes, &mut items, true)) };
    struct_of([(ITEMS_MARK.into(), lists_of(items, &offsets))])
}

/// Of dicts that all have so many items, if the keys can name fields.
fn common_keys<'a>(bytes: &'a [u8], places: &[u32], count: usize) -> Option<Vec<&'a str>> {
    let mut names: Vec<&str> = vec![];
    for mut at in places.iter().copied().filter(|&at| at != ABSENT) {
        for number in 0..count {
            (kind_at(bytes, at).0 == TEXT).then_some(())?;
            let name = take_text(bytes, &mut at);
            if number == names.len() {
                names.push(str::from_utf8(name).ok().filter(|it| !it.contains(char::is_control))?);
            }
            (names[number].as_bytes() == name).then_some(())?;
            skip(bytes, &mut at);
        }
    }
    Some(names)
}

#[inline(always)]
fn take_text<'a>(bytes: &'a [u8], at: &mut u32) -> &'a [u8] {
    let rest = &bytes[*at as usize..];
    let length = rest.iter().take_while(|&&byte| byte != END).count();
    *at += length as u32 + 1;
    &rest[..length]
}

#[inline(always)]
fn take_count(bytes: &[u8], at: &mut u32) -> usize {
    let (short, rest) = (bytes[*at as usize + 1], &bytes[*at as usize + 2..]);
    let long = rest.first_chunk().filter(|_| short == MANY);
    *at += if long.is_some() { 6 } else { 2 };
    long.map_or(short.into(), |count| u32::from_le_bytes(*count) as usize)
}

fn skip(bytes: &[u8], at: &mut u32) {
    match kind_at(bytes, *at).0 {
        TEXT => _ = take_text(bytes, at),
        NONE => *at += 1,
        TUPLE | LIST => (0..take_count(bytes, at)).for_each(|_| skip(bytes, at)),
        DICT => (0..2 * take_count(bytes, at)).for_each(|_| skip(bytes, at)),
        _ => *at += 9,
    }
}

pub fn pairs_of(keys: ArrayData, values: ArrayData) -> ArrayData {
    struct_of([(format!("{TUPLE_MARK}0"), keys), (format!("{TUPLE_MARK}1"), values)])
}

/// With a list in place of each field that is no struct, as in `Runs.lists`.
pub fn in_lists(values: &ArrayData, offsets: &Buffer) -> ArrayData {
    let DataType::Struct(fields) = values.data_type() else {
        return lists_of(values.clone(), offsets);
    };
    let children = fields.iter().zip(values.child_data());
    struct_of(children.map(|(field, child)| (field.name().clone(), in_lists(child, offsets))))
}

fn struct_of(fields: impl IntoIterator<Item = (String, ArrayData)>) -> ArrayData {
    let (names, children): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let fields = names.iter().zip(&children).map(|(name, child)| field(name, child));
    let array = ArrayData::builder(DataType::Struct(fields.collect())).len(children[0].len());
    array.child_data(children).build().expect("all fields have all rows")
}

fn lists_of(items: ArrayData, offsets: &Buffer) -> ArrayData {
    let lists = ArrayData::builder(DataType::LargeList(Arc::new(field("item", &items))));
    let lists = lists.len(offsets.len() / 8 - 1).add_buffer(offsets.clone());
    lists.add_child_data(items).build().expect("offsets ascend")
}

fn field(name: &str, column: &ArrayData) -> arrow_schema::Field {
    arrow_schema::Field::new(name, column.data_type().clone(), true)
}
