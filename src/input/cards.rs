//! A telescope's header, as keys with text for values.

use std::collections::HashMap;

#[derive(Default)]
pub struct Cards(pub HashMap<String, String>);

impl Cards {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.text(key)?.parse().ok().filter(|value: &f64| value.is_finite())
    }

    pub fn count(&self, key: &str, default: Option<u64>) -> Result<u64, String> {
        let Some(text) = self.text(key) else { return default.ok_or_else(|| format!("its header lacks {key}")) };
        let value = self.number(key).filter(|value| value.fract() == 0.0 && (0.0..1e15).contains(value));
        Ok(value.ok_or_else(|| format!("{key}: {:?} is not a whole number", format!("{text:.80}")))? as u64)
    }

    /// From such text as `-12:30:05.5`.
    pub fn sexagesimal(&self, key: &str) -> Option<f64> {
        let text = self.text(key).filter(|text| text.contains(':'))?;
        let parts =
            text.split(':').zip([1.0, 60.0, 3600.0]).map(|(part, per)| Some(part.parse::<f64>().ok()?.abs() / per));
        Some(parts.sum::<Option<f64>>()? * if text.starts_with('-') { -1.0 } else { 1.0 })
    }
}
