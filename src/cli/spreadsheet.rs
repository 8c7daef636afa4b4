//! Reads rows and numbers as spreadsheets save them, in any locale.
//!
//! Users edit tables of hits and of masks in spreadsheets, which change the delimiter, the decimal mark and the marks
//! between thousands.

/// A table with headings. Anything above them is a title.
pub struct SavedTable<'a> {
    /// These are in lower case.
    headings: Vec<String>,
    delimiter: u8,
    from_headings: &'a str,
}

impl<'a> SavedTable<'a> {
    /// Finds the headings as the first line that names a column.
    pub fn with_column(text: &'a str, name: &str) -> Result<Self, String> {
        let mut from_line = text;
        for line in text.split_inclusive(['\n', '\r']) {
            let delimiter = delimiter_of(line).unwrap_or(b',');
            let headings = cells(&line.to_lowercase(), delimiter);
            if headings.iter().any(|heading| heading == name) {
                return Ok(Self { headings, delimiter, from_headings: from_line });
            }
            from_line = &from_line[line.len()..];
        }
        Err(format!("it has no column {name}"))
    }

    pub fn column(&self, name: &str) -> Result<usize, String> {
        self.headings.iter().position(|heading| heading == name).ok_or(format!("it has no column {name}"))
    }

    /// The rows that are not empty, with their cells trimmed.
    pub fn rows(&self) -> impl Iterator<Item = csv::StringRecord> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self.delimiter).flexible(true).trim(csv::Trim::All);
        let rows = builder.from_reader(self.from_headings.as_bytes()).into_records().flatten();
        rows.filter(|row| row.iter().any(|cell| !cell.is_empty()))
    }
}

/// The cells of one line, without their quotes and outer spaces.
pub fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(line.as_bytes());
    let row = reader.records().next().and_then(Result::ok).unwrap_or_default();
    row.iter().map(|cell| cell.trim().trim_matches('"').into()).collect()
}

/// What divides a line's cells. A comma counts last, since it may be a decimal mark.
pub fn delimiter_of(line: &str) -> Option<u8> {
    [b'\t', b';', b'|', b','].into_iter().find(|&delimiter| line.as_bytes().contains(&delimiter))
}

/// Rewrites the number that starts a cell with a decimal point and no marks between thousands, and keeps any unit.
///
/// It fails where a comma could be either mark, as in `1,575`.
pub fn with_plain_number(cell: &str) -> Result<String, String> {
    // U+00A0 and U+202F are no-break spaces, which divide thousands, and U+2212 is the typographic minus sign.
    let is_in_number = |letter: char| letter.is_ascii_digit() || "+-.,' \u{a0}\u{202f}".contains(letter);
    let cell = cell.trim_start_matches('\'').replace('\u{2212}', "-");
    let (number, rest) = cell.split_at(cell.find(|letter| !is_in_number(letter)).unwrap_or(cell.len()));
    let number = number.replace(['\'', ' ', '\u{a0}', '\u{202f}'], "");

    let commas = number.matches(',').count();
    let points = number.matches('.').count();
    let plain = match (commas, points) {
        (0, 0 | 1) => number,
        // Several points can only divide thousands.
        (0, _) => number.replace('.', ""),
        (1, 0) if could_group_thousands(&number) => {
            return Err(format!(
                "the comma in {cell:.40} may be a decimal mark or divide thousands; use a point, or nothing"
            ));
        }
        // A single comma after any points is the decimal mark.
        (1, _) if number.rfind(',') > number.rfind('.') => number.replace('.', "").replace(',', "."),
        _ => number.replace(',', ""),
    };
    Ok(plain + rest)
}

/// Whether a number such as `1.42E+09` has lost digits before the decimal point.
pub fn is_rounded(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once(['e', 'E']) else { return false };
    let digit_count = mantissa.matches(|letter: char| letter.is_ascii_digit()).count();
    exponent.parse().is_ok_and(|exponent: usize| digit_count <= exponent)
}

fn could_group_thousands(number: &str) -> bool {
    let parts = number.trim_start_matches(['+', '-']).split_once(',');
    parts.is_some_and(|(before, after)| (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3)
}

#[cfg(test)]
mod tests {
    use super::with_plain_number;

    #[test]
    fn numbers_of_any_locale_become_plain_or_are_called_ambiguous() {
        for cell in ["1420001.5", "1420001,5", "1,420,001.5", "1.420.001,5", "1 420 001,5", "1'420'001.5"] {
            assert_eq!(with_plain_number(cell).as_deref(), Ok("1420001.5"), "{cell}");
        }
        assert_eq!(with_plain_number("1420,001 MHz").as_deref(), Ok("1420.001MHz"));
        assert_eq!(with_plain_number("\u{2212}0,125").as_deref(), Ok("-0.125"));
        assert!(with_plain_number("1,575").is_err());
    }
}
