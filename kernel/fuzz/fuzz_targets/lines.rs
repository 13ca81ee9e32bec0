//! Whatever fields and tokens of lines the kernel gives, `str::split` must give too.
#![no_main]

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, make_array};
use keyfold_kernel::lines::{self, Part, Split};
use keyfold_kernel::spaces::is_space;
use keyfold_kernel::tokens;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, piece)) = input.split_first() else { return };
    // Repeats reach across the borders of the scan's windows.
    let data = piece.repeat(if choice & 56 == 0 { 17_000 / (piece.len() + 1) + 1 } else { 1 });
    let separator = [Some(b','), Some(b' '), Some(0), None][usize::from(choice % 4)];
    let is_stripped = choice & 4 == 0;
    let split = separator.map_or(Split::AtSpaces, |separator| Split::At { separator, is_stripped });
    let index = isize::from(choice as i8 >> 6);
    let parts = [
        Part::Count,
        Part::Text(index),
        Part::Integer(index),
        Part::Float(index),
        Part::Has(index),
        Part::Equals(index, "a".into()),
    ];
    let (columns, tokens) = (split.cut(&data, &parts), tokens::count(&data, split));
    let Ok(text) = std::str::from_utf8(&data) else {
        return assert!(columns.is_none() && tokens.is_none() && lines::count(&data).is_none());
    };

    let lines =
        text.lines().map(|line| if is_stripped { line.trim_matches(is_space) } else { line });
    let fields = |line| match separator {
        Some(separator) => str::split(line, char::from(separator)).collect::<Vec<_>>(),
        None => str::split(line, is_space).filter(|word| !word.is_empty()).collect(),
    };
    let rows: Vec<_> = lines.map(fields).collect();
    assert_eq!(lines::count(&data), Some((rows.len(), text.contains('\r'))));
    if let Some(columns) = columns {
        let columns: Vec<_> = columns.iter().map(|own| make_array(own[0].clone())).collect();
        columns.iter().for_each(|column| column.to_data().validate_full().unwrap());
        assert!(columns.iter().all(|column| column.len() == rows.len()));
        for (row, fields) in rows.iter().enumerate() {
            let first = if index < 0 { fields.len() } else { 0 };
            let field = fields.get(first.wrapping_add_signed(index)).copied();
            let value = |part: usize| columns[part].as_primitive::<Int64Type>().value(row);
            assert_eq!(value(0), fields.len() as i64);
            assert_eq!(columns[4].as_boolean().value(row), field.is_some());
            assert_eq!(columns[5].as_boolean().value(row), field == Some("a"));
            assert_eq!(
                columns[1].is_valid(row).then(|| columns[1].as_string_view().value(row)),
                field
            );
            assert!(columns[2].is_null(row) || field.unwrap().parse() == Ok(value(2)));
            let float = columns[3].as_primitive::<Float64Type>().value(row).to_bits();
            assert!(
                columns[3].is_null(row) || field.unwrap().parse().map(f64::to_bits) == Ok(float)
            );
        }
    }
    if let Some(tokens) = tokens {
        let distinct = make_array(tokens.distinct.finish());
        distinct.to_data().validate_full().unwrap();
        let (distinct, mut counts) = (distinct.as_string_view(), tokens.counts);
        let found = tokens.numbers.iter().map(|&number| distinct.value(number as usize));
        assert!(found.eq(rows.iter().flatten().copied()));
        assert!(tokens.lengths.iter().map(|&length| length as usize).eq(rows.iter().map(Vec::len)));
        assert_eq!(distinct.iter().collect::<std::collections::HashSet<_>>().len(), counts.len());
        tokens.numbers.iter().for_each(|&number| counts[number as usize] -= 1);
        assert!(counts.iter().all(|&count| count == 0));
    }
});
