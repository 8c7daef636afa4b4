//! How long a client lets a task run: its bound on operations, at the speed expected of its version.
//!
//! That speed is not told to the application. It is in the client's own state, two folders above the slot.

use std::path::Path;

use super::init_data::InitData;
use crate::format::tags::Element;
use crate::system::files;

/// The client takes a shorter limit for a mistake, and allows twelve hours.
const SHORTEST_S: f64 = 120.0;
const OTHERWISE_S: f64 = 43_200.0;

/// The time for which a pace is measured before it is believed.
const TRIAL_S: f64 = 5.0;

/// In seconds, for a task of a GPU's version. None if the client's state does not tell.
pub fn of_gpu_task(init: &InitData) -> Option<f64> {
    let state = files::read_bounded(Path::new("../../client_state.xml"), 256 << 20).ok()?;
    from_state(init, &String::from_utf8_lossy(&state))
}

/// If several versions fit, the fastest has the shortest limit.
fn from_state(init: &InitData, state: &str) -> Option<f64> {
    let versions = state.split("<app_version>").skip(1).filter_map(|rest| rest.split_once("</app_version>"));
    let makers = ["NVIDIA", "ATI", "intel_gpu", "apple_gpu"];
    let maker = |name: &str| makers.iter().position(|&maker| maker == name);
    let is_ours = |version: &Element| {
        version.text_at("app_name") == init.app_name.as_deref()
            && version.text_at("version_num") == init.app_version.as_deref()
            && version.get("coproc").and_then(|gpu| gpu.text_at("type")).map(maker)
                == init.gpu_type.as_deref().map(maker)
    };
    let ours = versions.map(|(text, _)| Element::parse(text)).filter(is_ours);
    let speed = ours.filter_map(|version| version.text_at("flops")?.parse().ok()).reduce(f64::max)?;
    let seconds = init.operations_bound? / speed;
    Some(if seconds < SHORTEST_S { OTHERWISE_S } else { seconds })
}

/// Foresees when a task will end, from its pace since some moment.
#[derive(Default)]
pub struct Forecast {
    /// The seconds elapsed and the share done, then.
    start: Option<(f64, f64)>,
}

impl Forecast {
    /// The seconds that will have elapsed at the end, once that can be told.
    pub fn end(&mut self, elapsed: f64, done: f64) -> Option<f64> {
        // Work that was not checked is repeated, and counts as done until then.
        let start = self.start.filter(|start| start.1 < done).unwrap_or((elapsed, done));
        self.start = Some(start);
        (elapsed - start.0 >= TRIAL_S).then(|| elapsed + (1.0 - done) * (elapsed - start.0) / (done - start.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_that_of_the_tasks_own_version() {
        let version = |number, speed, gpu: &str| {
            let gpu = if gpu.is_empty() { String::new() } else { format!("<coproc><type>{gpu}</type></coproc>") };
            format!(
                "<app_version><app_name>a</app_name><version_num>{number}</version_num><flops>{speed}</flops>{gpu}</app_version>"
            )
        };
        let state =
            [version(822, 9e9, ""), version(822, 1e9, "ATI"), version(822, 4e9, "NVIDIA"), version(823, 8e9, "ATI")];
        let limit = |gpu: &str, bound| {
            let (app_name, app_version, gpu_type) = (Some("a".into()), Some("822".into()), Some(gpu.into()));
            let init =
                InitData { app_name, app_version, gpu_type, operations_bound: Some(bound), ..InitData::default() };
            from_state(&init, &state.concat())
        };
        assert_eq!([limit("ATI", 1e12), limit("NVIDIA", 1e12)], [Some(1000.0), Some(250.0)]);
        assert_eq!([limit("ATI", 1e11), limit("intel_gpu", 1e12)], [Some(OTHERWISE_S), None]);
    }

    #[test]
    fn a_forecast_starts_where_progress_does() {
        let mut forecast = Forecast::default();
        let ends = [(10.0, 0.5), (90.0, 0.5), (92.0, 0.55), (100.0, 0.75)].map(|(time, done)| forecast.end(time, done));
        assert_eq!(ends, [None, None, None, Some(110.0)]);
    }
}
