//! Numbers as spreadsheets write them.

use text::Quoted;
use unicode_normalization::UnicodeNormalization;

use super::sheet::Sheet;
use crate::io::{DecimalMark, Error};

/// The signs that make a number an amount.
const SIGNS: &str = "$€£¥₹₩%‰°";

/// What a cell looks like, before the decimal mark is known.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Shape {
    Number,
    /// Digits without letters that are not a number, such as a date or "12 %".
    Digits,
    /// Nothing, or a usual way to say so.
    Missing,
    Word,
}

impl Shape {
    pub fn of(cell: &str) -> Self {
        const MISSING: [&str; 13] =
            ["", "?", "-", ".", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "inf", "-inf"];
        let is_spreadsheet_error = cell.starts_with('#') && cell.ends_with(['!', '?']);
        if parse(cell, DecimalMark::Point).or_else(|| parse(cell, DecimalMark::Comma)).is_some() {
            Self::Number
        } else if is_spreadsheet_error || MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
        {
            Self::Missing
        } else if cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic) {
            Self::Digits
        } else {
            Self::Word
        }
    }
}

/// Whether a column was meant to hold numbers. A few stray words do not make it text. Without any number it is text,
/// unless it is all dates or amounts, which as categories would lose their meaning.
pub(super) fn is_numeric<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let (mut numbers, mut digits, mut words, mut quantities) = (0, 0, 0, 0);
    for cell in cells {
        match Shape::of(cell) {
            Shape::Number => numbers += 1,
            Shape::Digits => {
                digits += 1;
                quantities += usize::from(is_date_or_amount(cell));
            }
            Shape::Word => words += 1,
            Shape::Missing => {}
        }
    }
    if numbers > 0 { numbers + digits >= words } else { quantities == digits + words }
}

/// As `2024-01-31`, `1 Jan 24`, `9:30`, `$1,200`, `12 %` and `3 kg` are, and `20-30`, `65+` and `A31` are not.
fn is_date_or_amount(text: &str) -> bool {
    is_date(text) || unit_of_amount(text).is_some()
}

/// A date or a time of day. `5. Separated` and `1: Married` are neither.
pub(super) fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let numbers = text.split(|c: char| !c.is_numeric()).filter(|part| !part.is_empty()).count();
    // Between a day and a year, the first three letters will do, as in other languages.
    let is_month = |word: &str| {
        let start = if numbers > 1 { word.get(..3) } else { Some(word) };
        start.filter(|start| start.len() >= 3).is_some_and(|start| {
            let mut starts = MONTHS.iter().filter_map(|month| month.get(..start.len()));
            starts.any(|month| month.eq_ignore_ascii_case(start))
        })
    };
    let is_time = |three: &[u8]| matches!(three, [b'0'..=b'9', b':', b'0'..=b'9']);
    let groups: Vec<_> = text.split(['-', '/']).collect();
    text.as_bytes().windows(3).any(is_time)
        || numbers > 0 && text.split(|c: char| !c.is_alphabetic()).any(is_month)
        || groups.len() > 2 && groups.iter().all(|group| is_digits(group))
        || matches!(groups[..], [year, month] if year.len() == 4 && month.len() == 2 && is_digits(year))
}

/// For an amount, the word that follows it, which may be empty.
pub(super) fn unit_of_amount(text: &str) -> Option<&str> {
    let (amount, unit) = match text.rsplit_once(' ') {
        Some((amount, word)) if word.chars().all(char::is_alphabetic) => (amount, word),
        _ => (text, ""),
    };
    // In `2. Single`, `2) Single` and `2 - Single`, the number counts the items of a list.
    let is_item = !unit.is_empty() && amount.ends_with(['.', ')', '-']);
    let amount =
        amount.trim_matches(|c: char| c.is_whitespace() || SIGNS.contains(c) || "()-−".contains(c));
    (!is_item && is_digits(amount.trim_start_matches('+'))).then_some(unit)
}

fn is_digits(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'’".contains(c))
}

/// The `$` of `$1,200`, or the `%` of `12 %`.
pub(super) fn sign_of_amount(cell: &str) -> Option<char> {
    cell.chars().find(|&c| SIGNS.contains(c)).filter(|_| is_date_or_amount(cell))
}

/// Whether a whole number would not be written back as it stands: `007`, or one too long for a float.
pub(super) fn is_code(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit())
        && (cell.len() > f64::DIGITS as usize || cell.len() > 1 && cell.starts_with('0'))
}

/// The text that follows a number in each of several values, as in "12 kg" and "7.5 kg".
pub(super) fn shared_unit(values: &[String]) -> Option<&str> {
    fn unit(value: &str) -> Option<&str> {
        let (amount, unit) = value.split_at(value.find(char::is_alphabetic)?);
        (Shape::of(amount.trim()) == Shape::Number).then_some(unit)
    }
    let mut units = values.iter().map(|value| unit(value));
    let first = units.next()??;
    (values.len() > 2 && units.all(|unit| unit == Some(first))).then_some(first)
}

/// A finite number, whose whole part may be in groups of three digits.
pub(in crate::io) fn parse(cell: &str, mark: DecimalMark) -> Option<f64> {
    // East Asian keyboards type digits at full width.
    if !cell.is_ascii() && cell.contains(|c| ('０'..='９').contains(&c)) {
        return parse(&cell.nfkc().collect::<String>(), mark);
    }
    let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
    if let Some(value) = finite(cell).filter(|_| mark == '.' || !cell.contains('.')) {
        return Some(value);
    }
    let unsigned = cell.strip_prefix(['+', '-', '−']).unwrap_or(cell);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (whole, fraction) = unsigned
        .split_once(mark)
        .map_or((unsigned, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<_> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let is_group =
        |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    if groups.len() > 1
        && (groups[0].len() > 3 || groups[0].starts_with('0') || !groups[1..].iter().all(is_group))
    {
        return None;
    }
    let magnitude = finite(
        &fraction.map_or(groups.concat(), |fraction| format!("{}.{fraction}", groups.concat())),
    )?;
    Some(if cell.starts_with(['-', '−']) { -magnitude } else { magnitude })
}

/// The mark under which more of these columns' cells are numbers.
pub(super) fn decimal_mark(sheet: &Sheet, columns: &[usize]) -> Result<DecimalMark, Error> {
    /// A lead that the rest of a file cannot reasonably overturn.
    const DECISIVE: i32 = 1000;
    let (mut lead_of_point, mut ambiguous) = (0_i32, None);
    // 1.234 has a decimal point, unless semicolons or a cell such as 950 in its column suggest thousands.
    let is_hundreds =
        |cell: &str| cell.len() == 3 && cell.bytes().all(|byte| byte.is_ascii_digit());
    let may_group = |&column: &usize| {
        sheet.separator == b';'
            || (sheet.separator != b',' && sheet.column(column).any(is_hundreds))
    };
    let may_group: Vec<bool> = columns.iter().map(may_group).collect();
    for row in 0..sheet.rows() {
        let cells = columns.iter().map(|&column| sheet.cell(row, column)).zip(&may_group);
        for (cell, &may_group) in cells.filter(|(cell, _)| cell.contains(['.', ','])) {
            match (parse(cell, DecimalMark::Point), parse(cell, DecimalMark::Comma)) {
                (Some(_), None) => lead_of_point += 1,
                (None, Some(_)) => lead_of_point -= 1,
                (Some(_), Some(_)) if may_group || cell.contains(',') => {
                    ambiguous = ambiguous.or(Some((row, cell)))
                }
                _ => {}
            }
        }
        if lead_of_point.abs() >= DECISIVE {
            break;
        }
    }
    match (lead_of_point, ambiguous) {
        (..0, _) => Ok(DecimalMark::Comma),
        (0, Some((row, cell))) => {
            let cause = format!(
                "{} may have a decimal mark or a thousands separator; give --decimal point or --decimal comma",
                Quoted(cell)
            );
            Err(Error::invalid(cause).at_line(sheet.line(row)))
        }
        _ => Ok(DecimalMark::Point),
    }
}
