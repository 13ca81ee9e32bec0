//! Writing JSON again. Each function gives `None` for an object that has a key twice.

use foldhash::HashMap;

use super::parser::{FLOAT, INTEGER, NULL, Parser, Value};

/// The keys to keep, each with what to write before its value.
pub type Renamed = HashMap<Vec<u8>, String>;

/// As `"a":1,"b":[2, 3]`. Values stay as they were written.
pub fn write_members(object: Value, renamed: &Renamed, out: &mut Vec<u8>) -> Option<()> {
    object.parser().distinct_members(|parser, key| {
        if let (Some(name), value) = (renamed.get(key), parser.value()?) {
            out.extend_from_slice(name.as_bytes());
            out.extend_from_slice(value.written().bytes());
            out.push(b',');
        }
        Some(())
    })?;
    out.pop();
    Some(())
}

/// The next value, as `json.dumps(value, ensure_ascii=False)` gives it.
pub fn write_as_python(parser: &mut Parser, out: &mut Vec<u8>) -> Option<()> {
    let (first, inside) = (parser.peek(), out.len() + 1);
    let separate = |out: &mut Vec<u8>| {
        if out.len() > inside {
            out.extend_from_slice(b", ");
        }
    };
    match first {
        b'{' => {
            out.push(b'{');
            parser.distinct_members(|parser, key| {
                separate(out);
                write_text(key, out);
                out.extend_from_slice(b": ");
                write_as_python(parser, out)
            })?;
            out.push(b'}');
        }
        b'[' => {
            out.push(b'[');
            parser.elements(|parser| {
                separate(out);
                write_as_python(parser, out)
            })?;
            out.push(b']');
        }
        _ => match parser.value()? {
            value if value.is_escaped => write_text(&value.text(), out),
            value if value.kind == FLOAT => write_float(value.float()?, out),
            value if value.kind == NULL => out.extend_from_slice(b"null"),
            value if value.kind == INTEGER && value.written().bytes() == b"-0" => out.push(b'0'),
            value => out.extend_from_slice(value.written().bytes()),
        },
    }
    Some(())
}

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    text.iter().for_each(|&byte| write_byte(byte, out));
    out.push(b'"');
}

/// As `json.dumps` does by default.
#[inline]
pub fn write_ascii_text(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let is_plain = |byte| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) {
        out.extend_from_slice(text.as_bytes());
    } else {
        for unit in text.encode_utf16() {
            match unit {
                0..0x7f => write_byte(unit as u8, out),
                _ => write_escape(unit, out),
            }
        }
    }
    out.push(b'"');
}

fn write_byte(byte: u8, out: &mut Vec<u8>) {
    match byte {
        b'"' | b'\\' => out.extend([b'\\', byte]),
        0x08..=0x0a | 0x0c | 0x0d => out.extend([b'\\', b"btn fr"[usize::from(byte) - 8]]),
        0..0x20 => write_escape(byte.into(), out),
        _ => out.push(byte),
    }
}

fn write_escape(unit: u16, out: &mut Vec<u8>) {
    out.extend_from_slice(b"\\u");
    out.extend([12, 8, 4, 0].map(|shift| b"0123456789abcdef"[usize::from(unit >> shift & 15)]));
}

/// Ryu finds the same digits as Python, which the standard library doesn't if two are as near.
pub fn write_float(float: f64, out: &mut Vec<u8>) {
    if float.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    let mut buffer = ryu::Buffer::new();
    let text = if float.is_infinite() { "Infinity" } else { buffer.format(float.abs()) };
    out.extend(float.is_sign_negative().then_some(b'-'));
    if let Some((digits, exponent)) = text.split_once('e') {
        let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |own| ('-', own));
        out.extend(format!("{digits}e{sign}{exponent:0>2}").bytes());
    } else if let Some(digits) = text.strip_prefix("0.0000") {
        let point = if digits.len() > 1 { "." } else { "" };
        out.extend(format!("{}{point}{}e-05", &digits[..1], &digits[1..]).bytes());
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}
