//! Parses the values of `--site` and `--pointing`: places on the Earth and in the sky, as people copy them from maps and
//! catalogues.

use crate::model::{Site, SkyPosition};

const EXPECTED_SITE: &str = "expected degrees north, degrees east and metres, such as 38.43,-79.84,807";
const EXPECTED_POINTING: &str = "expected a right ascension and a declination, such as 17:10:04,+12:10:59";

/// What may stand between an angle's whole units, minutes and seconds.
const ANGLE_MARKS: &str = " :hdms°'\"′″";

/// An angle in lower case, as one decimal number or with minutes and seconds. Returns how many numbers it has, too.
fn angle(text: &str) -> Option<(f64, usize)> {
    let text = text.trim().trim_end_matches("rees").trim_end_matches("deg");
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let parts = unsigned.split(|letter| ANGLE_MARKS.contains(letter)).filter(|part| !part.is_empty());
    let numbers: Vec<f64> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (whole, fractions) = numbers.split_first()?;
    let is_sound = *whole >= 0.0 && fractions.len() <= 2 && fractions.iter().all(|part| (0.0..=60.0).contains(part));
    let magnitude = whole + fractions.iter().zip([60.0, 3600.0]).map(|(part, per_unit)| part / per_unit).sum::<f64>();
    is_sound.then_some((if text.starts_with('-') { -magnitude } else { magnitude }, numbers.len()))
}

/// U+2212 is the typographic minus sign.
fn in_lower_case(text: &str) -> String {
    text.trim().to_lowercase().replace('\u{2212}', "-")
}

/// The height may be left out. An angle may end in the letter of its hemisphere.
pub fn parse_site(text: &str) -> Result<Site, String> {
    let degrees = |part: &str, [positive, negative]: [char; 2]| {
        let (degrees, _) = angle(part.trim().trim_end_matches([positive, negative]))?;
        // In 38d25m59s the last letter stands for seconds.
        let is_negative =
            part.trim().ends_with(negative) && !(negative == 's' && part.matches(['m', 's']).eq(["m", "s"]));
        Some(if is_negative { -degrees.abs() } else { degrees })
    };
    let text = in_lower_case(text);
    let (latitude, longitude, height) = match text.split(',').collect::<Vec<_>>()[..] {
        [latitude, longitude] => (latitude, longitude, "0"),
        [latitude, longitude, height] => (latitude, longitude, height),
        _ => return Err(EXPECTED_SITE.into()),
    };
    let height_m = height.trim_end_matches('m').trim().parse().ok();
    let (Some(latitude), Some(longitude), Some(height_m)) =
        (degrees(latitude, ['n', 's']), degrees(longitude, ['e', 'w']), height_m)
    else {
        return Err(EXPECTED_SITE.into());
    };
    let site = Site::at([latitude, longitude, height_m]);
    site.check().map(|()| site)
}

/// A right ascension with minutes is in hours unless it is marked as degrees. A plain number up to 24 could be either.
pub fn parse_pointing(text: &str) -> Result<SkyPosition, String> {
    let text = in_lower_case(text);
    let at_sign = || text.find(['+', '-']).map(|sign| text.split_at(sign));
    let (ra_text, dec_text) =
        text.split_once(',').or_else(at_sign).or(text.split_once(' ')).ok_or(EXPECTED_POINTING)?;
    let ((ra, ra_numbers), (dec_degrees, _)) = angle(ra_text).zip(angle(dec_text)).ok_or(EXPECTED_POINTING)?;
    let is_in_hours = !ra_text.contains(['d', '°']) && (ra_text.contains('h') || ra_numbers > 1);
    if !ra_text.contains(['d', '°', 'h']) && ra_numbers == 1 && ra > 0.0 && ra <= 24.0 {
        return Err(format!("a right ascension of {ra} may be in hours or in degrees; write {ra}h or {ra}deg"));
    }
    let pointing = SkyPosition { ra_hours: if is_in_hours { ra } else { ra / 15.0 }, dec_degrees };
    pointing.check().map(|()| pointing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointing_is_read_as_catalogues_print_it_or_is_called_ambiguous() {
        let spellings = [
            "17:10:30,-00:30:00",
            "17 10 30.0 \u{2212}00 30 00",
            "17h10m30s, -0d30m",
            "17h10m30s -0°30′00″",
            "17.175h,-0.5",
            "257.625,-0.5",
            "257.625deg -0.5deg",
        ];
        for text in spellings {
            let SkyPosition { ra_hours, dec_degrees } = parse_pointing(text).unwrap();
            assert!((ra_hours - 17.175).abs() < 1e-12 && dec_degrees == -0.5, "{text}");
        }
        assert!(parse_pointing("17.175,-0.5").unwrap_err().contains("write 17.175h or 17.175deg"));
        for text in ["25:00:00,0", "12h,91", "12:61:00,0", "Vega", "257,625,-0,5", "nan,0", ""] {
            assert!(parse_pointing(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_site_may_have_hemispheres_and_minutes() {
        for text in ["-30.5,-70.25,800", "30.5S, 70.25°W, 800 m", "30°30'S,70°15'00\"W,800", "-30d30m00s,-70:15,800"]
        {
            assert_eq!(parse_site(text), Ok(Site::at([-30.5, -70.25, 800.0])), "{text}");
        }
        assert_eq!(parse_site("30d30m00s,70e"), Ok(Site::at([30.5, 70.0, 0.0])));
    }
}
