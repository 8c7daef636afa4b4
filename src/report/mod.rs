//! Hits, as tables and as a page with pictures.

pub mod collapse;
pub mod figures;
mod hit;
pub mod page;
mod plot;
pub mod tables;

pub use hit::Hit;

/// Makes any text safe within HTML or SVG, attributes included.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
