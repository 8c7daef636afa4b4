use super::files::{hdf5, sigproc};
use super::{assert_warns, opened, refusal};

/// Channels 1 and 2 of spectrum 1.
fn some_powers(name: &str, bytes: &[u8]) -> [f32; 2] {
    let ((_folder, recording), mut out) = (opened(&[(name, bytes)]), [0.0; 2]);
    let filterbank = recording.filterbank().unwrap();
    assert_eq!((filterbank.spectra, filterbank.hz_at(1.0), filterbank.spectrum_s), (2, 1_499_999_998.0, 10.0));
    assert_eq!(recording.start_mjd(), Some(60_000.5));
    filterbank.read(1..2, 1..3, &mut out).unwrap();
    out
}

#[test]
fn both_formats_give_their_powers_of_each_size() {
    let floats = Vec::from_iter((0..64u8).map(f32::from));
    assert_eq!(some_powers("a.h5", &hdf5(32, &floats)), [33.0, 34.0]);
    assert_eq!(some_powers("a.fil", &sigproc(32, 2, 16, bytemuck::cast_slice(&floats))), [33.0, 34.0]);
    assert_eq!(some_powers("a.fil", &sigproc(16, 1, 3, &[0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 0])), [513.0, 3.0]);
    assert_eq!(some_powers("a.fil", &sigproc(2, 1, 4, &[0, 0b0011_0100])), [1.0, 3.0]);
}

#[test]
fn a_filterbank_keeps_its_source_and_says_what_it_lacks() {
    let file = sigproc(8, 2, 4, &[1; 19]);
    let recording = opened(&[("a.fil", &file)]).1;
    assert_eq!((&*recording.metadata.description, recording.metadata.pointing), ("Voyager", Some((12.5, -0.5))));
    ["reading IF 0 of 2", "cut off after 2 whole spectra"].iter().for_each(|line| assert_warns(&recording, line));
    assert!(refusal("a.fil", &file[..50]).contains("cut off within its header"));
    assert!(refusal("a.fil", &sigproc(32, 1, i32::MAX, &[1; 19])).contains("cut off within its first spectrum"));
    assert!(refusal("a.h5", &hdf5(32, &[1.0; 64])[..200]).contains("cut off or damaged"));
}
