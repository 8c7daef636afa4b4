//! Reads the table of times and frequencies that `--doppler` takes: a `track.csv`, or two columns from anywhere else.

use super::spreadsheet::{cells, delimiter_of, is_rounded, with_plain_number};

/// A heading is that of the times or of the frequencies if it has one of these words.
const TIME_WORDS: [&str; 4] = ["time", "t", "s", "seconds"];
const FREQUENCY_WORDS: [&str; 7] = ["frequency", "freq", "f", "doppler", "shift", "ppm", "ppb"];

/// A heading with one of these words is of something else, such as a drift rate.
const OTHER_WORDS: [&str; 6] = ["rate", "drift", "per", "error", "err", "sigma"];

/// The units that a heading may name, in seconds and in hertz.
const TIME_UNITS: [(&str, f64); 6] =
    [("ms", 1e-3), ("min", 60.0), ("minutes", 60.0), ("h", 3600.0), ("hours", 3600.0), ("s", 1.0)];
const FREQUENCY_UNITS: [(&str, f64); 4] = [("hz", 1.0), ("khz", 1e3), ("mhz", 1e6), ("ghz", 1e9)];

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    unit: f64,
}

struct Columns {
    time: Column,
    frequency: Column,
    /// The column of `tracks.csv` that tells its tracks apart.
    hit: Option<usize>,
    /// Whether the frequencies are given as shares, such as parts per million.
    is_relative: bool,
}

impl Columns {
    const PLAIN: Self = Self {
        time: Column { index: 0, unit: 1.0 },
        frequency: Column { index: 1, unit: 1.0 },
        hit: None,
        is_relative: false,
    };

    /// Returns `None` unless the headings name both columns.
    fn named_by(headings: &[String]) -> Option<Self> {
        let words_of = |heading: &String| {
            Vec::from_iter(heading.to_lowercase().split(|letter: char| !letter.is_alphabetic()).map(String::from))
        };
        let headings = Vec::from_iter(headings.iter().map(words_of));
        let has = |index: usize, word: &str| headings[index].iter().any(|own| own == word);
        let is_other = |index: usize| OTHER_WORDS.iter().any(|word| has(index, word));
        let find = |word: &str| (0..headings.len()).find(|&index| has(index, word) && !is_other(index));
        let column = |words: &[&str], units: &[(&str, f64)]| {
            let index = words.iter().copied().chain(units.iter().map(|&(name, _)| name)).find_map(find)?;
            Some(Column { index, unit: units.iter().find(|(name, _)| has(index, name)).map_or(1.0, |&(_, unit)| unit) })
        };
        let time = column(&TIME_WORDS, &TIME_UNITS)?;
        let frequency = column(&FREQUENCY_WORDS, &FREQUENCY_UNITS)?;
        let is_relative = ["ppm", "ppb"].iter().any(|unit| has(frequency.index, unit));
        (time.index != frequency.index).then(|| Self { time, frequency, hit: find("hit"), is_relative })
    }
}

fn cells_of(line: &str) -> Vec<String> {
    // Between numbers that spaces divide, a comma is a decimal mark.
    let is_spaced = line.split_whitespace().count() > 1
        && line.split_whitespace().all(|word| {
            with_plain_number(word).is_ok_and(|plain| plain.parse::<f64>().is_ok()) && !word.ends_with(',')
        });
    match delimiter_of(line) {
        Some(delimiter) if delimiter != b',' || !is_spaced => cells(line, delimiter),
        _ => line.replace(" (", "(").replace(" [", "[").split_whitespace().map(String::from).collect(),
    }
}

fn number_in(cell: &str) -> Result<f64, String> {
    with_plain_number(cell)?.parse().map_err(|_| format!("{:?} is no number", format!("{cell:.40}")))
}

/// The seconds and the hertz of each row, in order of time.
pub fn points_in(table: &str) -> Result<Vec<(f64, f64)>, String> {
    let mut columns = None;
    let mut top_rows: Vec<Vec<String>> = Vec::new();
    let mut hits = Vec::new();
    let mut points = Vec::new();
    for (line_number, line) in (1..).zip(table.replace("\r\n", "\n").split(['\n', '\r'])) {
        let row = cells_of(line.trim_start_matches('#').trim());
        let starts_with_number = row.first().is_some_and(|cell| {
            cell.starts_with(|letter: char| letter.is_ascii_digit() || "+-.\u{2212}".contains(letter))
        });
        let is_comment = line.trim_start().starts_with('#');
        // What stands above the first row is a title, or the headings.
        if points.is_empty() && (is_comment || !starts_with_number) {
            top_rows.push(row);
            continue;
        }
        if is_comment || row.iter().all(String::is_empty) {
            continue;
        }
        if points.is_empty() {
            // Headings have as many cells as the rows below them, and a title seldom has.
            let last_filled = |row: &[String]| row.iter().rposition(|cell| !cell.is_empty());
            let headings = top_rows
                .iter()
                .rev()
                .filter(|top_row| top_row.len() == row.len() || last_filled(top_row) == last_filled(&row));
            columns = headings.map(Vec::as_slice).find_map(Columns::named_by);
        }
        let at_line = |cause: String| format!("line {line_number}: {cause}");
        if columns.is_none() && row.iter().filter(|cell| !cell.is_empty()).count() != 2 {
            return Err(at_line("expected two columns, or the headings time_s and frequency_hz".into()));
        }
        let &Columns { time, frequency, hit, is_relative } = columns.as_ref().unwrap_or(&Columns::PLAIN);
        if is_relative {
            return Err("its shifts are shares of a frequency; give them in hertz".into());
        }
        let cell = |index: usize| row.get(index).map_or("", String::as_str);
        if is_rounded(cell(frequency.index)) {
            return Err(at_line(format!("a spreadsheet has rounded the frequency to {:.40}", cell(frequency.index))));
        }
        let time_s = number_in(cell(time.index))
            .map_err(|cause| at_line(format!("{cause}; times are seconds from the recording's start")))?;
        points.push((time_s * time.unit, number_in(cell(frequency.index)).map_err(at_line)? * frequency.unit));
        hits.extend(hit.map(|index| cell(index).to_owned()));
    }
    if hits.iter().any(|hit| *hit != hits[0]) {
        return Err("it has the tracks of several hits; keep the rows of one".into());
    }
    points.sort_by(|(a, _), (b, _)| f64::total_cmp(a, b));
    points.dedup();
    Ok(points)
}

#[cfg(test)]
mod tests {
    use super::points_in;

    #[test]
    fn a_table_is_the_same_however_it_was_saved() {
        let track = "time_s,frequency_hz,drift_hz_per_s,cn0_db_hz\n0.5,1420000100.25,1,20\n30,1420000130.5,1,20\n";
        let tables = [
            track,
            &track.replace(',', ";").replace('.', ",").replace('\n', "\r\n"),
            "# from a locked receiver\n30 1420000130.5\n\n0.5   1420000100.25\n",
            "# Doppler time series\n0.5 1420000100.25\n30 1420000130.5\n",
            "time_s,doppler_rate_hz_s,doppler_hz\n0.5,1,1420000100.25\n30,1,1420000130.5\n",
            "0,5 1420000100,25\r30 1420000130,5",
            "Reference\nFrequency (MHz)\tTime (ms)\n1420.00010025\t500\n1420.0001305\t30000\n\t\n",
            "# time [s]  freq [kHz]\n0.5 1420000.10025\n30 1420000.1305\n",
            "hit,time_s,frequency_hz\n2,0.5,1420000100.25\n2,30,1420000130.5\n",
            "\"0.5\", \"1420000100.25\"\n30, 1420000130.5\n",
        ];
        for table in tables {
            let points = points_in(table).unwrap();
            let errors =
                [points[0].0 - 0.5, points[0].1 - 1420000100.25, points[1].0 - 30.0, points[1].1 - 1420000130.5];
            assert!(points.len() == 2 && errors.iter().all(|error| error.abs() < 1e-6), "{table}: {points:?}");
        }
    }

    #[test]
    fn a_table_that_could_mislead_is_refused_with_its_cause() {
        for (table, cause) in [
            ("time_s,frequency_hz\n0,1.42E+09\n", "line 2: a spreadsheet has rounded"),
            ("hit,time_s,frequency_hz\n1,0,5\n2,1,7\n", "several hits"),
            ("time,shift (ppm)\n0,0.1\n9,0.2\n", "give them in hertz"),
            ("0,1,2\n1,2,3\n", "line 1: expected two columns"),
            ("time,frequency\n2026-01-01T00:00:00Z,5\n", "times are seconds"),
            ("0,5\n1,fade\n", "line 2: \"fade\" is no number"),
        ] {
            let refusal = points_in(table).unwrap_err();
            assert!(refusal.contains(cause), "{table}: {refusal}");
        }
    }
}
