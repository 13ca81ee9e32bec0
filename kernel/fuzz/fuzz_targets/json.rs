//! The scan of JSON Lines must take the lines that `serde_json` takes, and find the same values.
#![no_main]

use arrow_array::cast::AsArray;
use arrow_array::{Array, make_array};
use keyfold_kernel::json::parser::{LIST, NULL, OBJECT};
use keyfold_kernel::json::survey::survey;
use keyfold_kernel::json::{Form, Scanner, Shape};
use serde_json::Value;

fn shape(form: Form) -> Shape {
    let takes = match form {
        Form::List(_) => LIST,
        Form::Struct(_) | Form::Members(_) => OBJECT,
        _ => !NULL,
    };
    Shape { form, takes }
}

fn scanner(wanted: Vec<(&str, Form)>) -> Scanner {
    let path = |keys: &str| vec![keys.chars().map(String::from).collect()];
    Scanner::new(wanted.into_iter().map(|(keys, form)| (path(keys), shape(form))).collect())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let fields = Form::Struct(vec![("a".into(), shape(Form::Text))]);
    let nested = scanner(vec![
        ("", Form::Members([(b"a".into(), "b".into())].into_iter().collect())),
        ("b", Form::List(Box::new(shape(fields)))),
        ("c", Form::Text),
    ]);
    let scanned = nested.scan(data, usize::MAX);
    scanned.iter().flat_map(|(_, columns)| columns).for_each(|own| own.validate_full().unwrap());
    if let (Some((lines, _)), Some((surveyed, records))) = (scanned, survey(data, 2)) {
        assert_eq!((lines.records(), lines.odd), (records.objects, surveyed.odd));
    }

    let plain = scanner(vec![("", Form::Written), ("ab", Form::Written), ("a", Form::Text)]);
    let Some(columns) = plain.scan_each_line(data) else { return };
    columns.iter().for_each(|column| column.validate_full().unwrap());
    let columns: Vec<_> = columns.into_iter().map(make_array).collect();
    for (row, line) in data.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let found = |column: usize| {
            let texts = columns[column].as_string_view();
            texts.is_valid(row).then(|| texts.value(row))
        };
        let record = serde_json::from_slice::<Value>(line).ok().filter(Value::is_object);
        if found(0).is_none() {
            let has_a_long_number = line.windows(5).any(|own| own.iter().all(u8::is_ascii_digit));
            let may_be_unusual = line.len() > 200 || line.contains(&b'\r') || has_a_long_number;
            assert!(record.is_none() || may_be_unusual);
            continue;
        }
        let record = record.unwrap();
        let inner = found(1).map_or(Value::Null, |json| serde_json::from_str(json).unwrap());
        assert_eq!(inner, record["a"]["b"]);
        assert!(record["a"].as_str().is_none_or(|text| found(2) == Some(text)));
    }
});
