//! Numbers as programs write them. `007`, `+1` and `-0` may mean more than their value.

use crate::columns::{Field, Number};

/// From here on, a float may stand for several whole numbers.
const WHOLE_IN_A_FLOAT: f64 = (1u64 << 53) as f64;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const POWERS_OF_TEN: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// `None` also for one so large that its text may say more than a float.
#[inline(always)]
pub fn parse(field: Field) -> Option<Number> {
    let bytes = field.bytes();
    if let [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..] = bytes
        && bytes.len() <= 8
        && let Some(number) = short(field.packed() as u64, bytes.len())
    {
        return Some(number);
    }
    of_any_length(bytes)
}

/// Digits and at most one point, all at once: a loop of unknown length costs more.
#[inline(always)]
fn short(bytes: u64, length: usize) -> Option<Number> {
    let digits = (bytes ^ (0x30 * EACH_BYTE)) << (64 - 8 * length);
    let others = (digits.wrapping_add(0x76 * EACH_BYTE) | digits) & (0x80 * EACH_BYTE);
    if others == 0 {
        return Some(Number::Integer(value_of(digits).into()));
    }
    let point = others.trailing_zeros() as usize / 8;
    if !others.is_power_of_two() || (digits >> (8 * point)) as u8 != b'.' ^ 0x30 {
        return None;
    }
    let before = (1 << (8 * point)) - 1;
    let whole = value_of((digits & before) << 8 | digits & !before << 8);
    // Both are exact, so the quotient is the nearest float.
    Some(Number::Float(f64::from(whole) / POWERS_OF_TEN[7 - point]))
}

/// Of eight digits with the first lowest. Neighbours merge into pairs, then fours, then all.
#[inline(always)]
fn value_of(digits: u64) -> u32 {
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000) + (fours >> 32)) as u32
}

fn of_any_length(bytes: &[u8]) -> Option<Number> {
    let unsigned = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let digits = unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 || digits > 1 && unsigned[0] == b'0' || bytes == b"-0" {
        return None;
    }
    let value = fast_float2::parse::<f64, _>(bytes).ok().filter(|n| n.abs() < WHOLE_IN_A_FLOAT)?;
    Some(if digits < unsigned.len() { Number::Float(value) } else { Number::Integer(value as i64) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Option<Number> {
        parse(Field::new(format!("{text},12345678901234567").as_bytes(), 0, text.len()))
    }

    #[test]
    fn it_agrees_with_the_standard_library() {
        for whole in (0..27).map(|power| 3i64.pow(power)).flat_map(|n| [n, -n, n - 1]) {
            assert_eq!(parsed(&whole.to_string()), Some(Number::Integer(whole)));
            for rest in [".", ".0", ".1", ".07", ".999", ".123456", "e3", ".5E-2"] {
                let text = format!("{whole}{rest}");
                assert_eq!(parsed(&text), Some(Number::Float(text.parse().unwrap())), "{text}");
            }
        }
    }

    #[test]
    fn it_declines_other_spellings() {
        let others = "|-|.|007|01.5|+1|-0|1 |1.2.3|1,5|1:|1/|1é|1e|inf|nan|9007199254740992|1e16";
        for text in others.split('|') {
            assert_eq!(parsed(text), None, "{text}");
        }
    }
}
