//! The usual radio telescopes: their names, their numbers in SIGPROC's headers, and where they stand.
//!
//! The places are the ITRF coordinates that pulsar timing uses. LOFAR has none here, since its stations are spread over
//! Europe and record under one number.

use crate::model::Site;

struct Telescope {
    /// The usual name comes first.
    names: &'static [&'static str],
    sigproc_id: Option<u32>,
    /// The latitude and the longitude in degrees, and the height in metres.
    coordinates: [f64; 3],
}

const fn telescope(names: &'static [&'static str], sigproc_id: Option<u32>, coordinates: [f64; 3]) -> Telescope {
    Telescope { names, sigproc_id, coordinates }
}

const TELESCOPES: [Telescope; 16] = [
    telescope(&["Arecibo", "AO"], Some(1), [18.34418, -66.75270, 451.0]),
    telescope(&["Nançay", "Nancay", "NRT"], Some(3), [47.37360, 2.19748, 191.0]),
    telescope(&["Parkes", "PKS", "Murriyang"], Some(4), [-32.99841, 148.26351, 415.0]),
    telescope(&["Jodrell Bank", "Jodrell", "Lovell"], Some(5), [53.23654, -2.30858, 179.0]),
    telescope(&["GBT", "Green Bank"], Some(6), [38.43313, -79.83984, 824.0]),
    telescope(&["GMRT", "uGMRT"], Some(7), [19.09300, 74.05656, 497.0]),
    telescope(&["Effelsberg"], Some(8), [50.52482, 6.88359, 418.0]),
    telescope(&["ATA", "Allen Telescope Array", "Hat Creek"], Some(9), [40.81778, -121.47333, 1280.0]),
    telescope(&["SRT", "Sardinia"], Some(10), [39.49307, 9.24515, 672.0]),
    telescope(&["VLA", "EVLA", "JVLA"], Some(12), [34.07875, -107.61839, 2117.0]),
    telescope(&["CHIME"], Some(20), [49.32071, -119.62368, 555.0]),
    telescope(&["FAST"], Some(21), [25.65295, 106.85667, 1109.0]),
    telescope(&["MeerKAT"], Some(64), [-30.71106, 21.44389, 1087.0]),
    telescope(&["KAT-7"], Some(65), [-30.72139, 21.41055, 1038.0]),
    telescope(&["MWA"], None, [-26.70332, 116.67082, 378.0]),
    telescope(&["WSRT", "Westerbork"], None, [52.91529, 6.63333, 71.0]),
];

/// The telescope that a SIGPROC header names by a number. The number 0 stands for made-up data.
pub fn name_of_sigproc_id(id: u32) -> Option<String> {
    let known = TELESCOPES.iter().find(|telescope| telescope.sigproc_id == Some(id));
    (id > 0).then(|| known.map_or(format!("SIGPROC's number {id}"), |telescope| telescope.names[0].into()))
}

/// Where a telescope stands. Its name may be in any case, and may go on with further words, such as a receiver's.
pub fn site_of_telescope(name: &str) -> Option<Site> {
    let words_of = |name: &str| {
        let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    let words = words_of(name);
    let is_meant = |telescope: &&Telescope| telescope.names.iter().any(|known| words.starts_with(&words_of(known)));
    TELESCOPES.iter().find(is_meant).map(|telescope| Site::at(telescope.coordinates))
}

#[cfg(test)]
mod tests {
    use super::site_of_telescope;

    #[test]
    fn a_telescope_is_known_by_the_first_words_of_its_name() {
        let longitude = |name| site_of_telescope(name).map(|site| site.longitude_degrees.round());
        for name in ["GBT", "gbt ", "Green Bank Telescope, Rcvr1_2, Pol 0", "GREEN_BANK"] {
            assert_eq!(longitude(name), Some(-80.0), "{name}");
        }
        assert_eq!([longitude("ATA"), longitude("Atacama"), longitude("")], [Some(-121.0), None, None]);
    }
}
