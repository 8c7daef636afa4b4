//! Numbers as text.

/// C's `%.{digits}g`, which existing readers of results and traces expect.
pub fn general(value: f64, digits: usize) -> String {
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, Ok(exponent))) = scientific.split_once('e').map(|(m, e)| (m, e.parse::<i32>())) else {
        return scientific;
    };
    if (-4..digits as i32).contains(&exponent) {
        trim(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trim(mantissa))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn general_matches_printf() {
        let cases = [
            (0.0, "0"),
            (131_072.0, "131072"),
            (1_420_000_000.0, "1420000000"),
            (-0.000_123_4, "-0.0001234"),
            (0.000_012_34, "1.234e-05"),
            (1e14, "1e+14"),
            (2.0 / 3.0, "0.66666666666667"),
            (9.999_999_999_999_999, "10"),
        ];
        for (value, text) in cases {
            assert_eq!(super::general(value, 14), text);
        }
    }
}
