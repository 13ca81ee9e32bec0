//! Whatever the scan of CSV accepts, it must read as the `csv` crate does.
#![no_main]

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, make_array};
use keyfold_kernel::delimited::Syntax;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, piece)) = input.split_first() else { return };
    // Repeats reach across the borders of the scan's windows.
    let data = piece.repeat(if choice & 8 == 0 { 1 } else { 17_000 / (piece.len() + 1) + 1 });
    let (width, quote) = (usize::from(choice % 4) + 1, (choice & 4 == 0).then_some(b'"'));
    let header = Some((vec!["a".into(), "b".into()], 0));
    let syntax = Syntax::new(b',', quote, width, header, vec![b"sep=".into()], vec!["".into()]);
    let wanted: Vec<_> = (0..width).map(|position| (position, position % 2 == 1)).collect();
    syntax.fold(&data, &[0], &[(width - 1, true)]);
    let Some((records, columns)) = syntax.scan(&data, &wanted) else { return };

    let columns: Vec<_> = columns.into_iter().map(make_array).collect();
    columns.iter().for_each(|column| column.to_data().validate_full().unwrap());
    // The crate would drop a byte-order mark at the very start.
    let whole = [b"\n", &data[..records.starts[records.starts.len() - 1] as usize]].concat();
    let mut reader = csv::ReaderBuilder::new();
    let reader = reader.has_headers(false).quoting(quote.is_some()).from_reader(&whole[..]);
    let rows: Vec<_> = reader.into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), columns[0].len());
    for (row, fields) in rows.iter().enumerate() {
        assert_eq!(fields.len(), width);
        for (column, field) in columns.iter().zip(fields) {
            assert_eq!(column.is_null(row), field.is_empty());
            if field.is_empty() {
            } else if let Some(texts) = column.as_string_view_opt() {
                assert_eq!(texts.value(row), field);
            } else if let Some(integers) = column.as_primitive_opt::<Int64Type>() {
                assert_eq!(Ok(integers.value(row)), field.parse());
            } else {
                assert_eq!(Ok(column.as_primitive::<Float64Type>().value(row)), field.parse());
            }
        }
    }
});
