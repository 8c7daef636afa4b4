//! The buttons with which a page's signals are viewed and labelled. Each names its keys, and `script/viewer.js` obeys those.

use maud::{Markup, html};

/// A button's action in the viewer, its words, and its keys. The first key is shown on it.
type Control = (&'static str, &'static str, &'static str);

const STEPS: [Control; 2] = [("previous", "Previous", "K ArrowLeft"), ("next", "Next", "J ArrowRight")];
const LABELS: [Control; 3] =
    [("interesting", "Interesting", "1"), ("interference", "Interference", "2"), ("unsure", "Unsure", "3")];
const NO_LABEL: Control = ("none", "No label", "0");
const SAVE_LABELS: Control = ("labels", "Save labels", "S");
const OTHERS: [Control; 4] =
    [("png", "Save PNG", "P"), ("svg", "Save SVG", "V"), ("row", "Go to its row", "R"), ("close", "Close", "Escape")];

fn button((action, words, keys): Control) -> Markup {
    let is_toggle = LABELS.iter().any(|&(label, ..)| label == action);
    html! {
        button data-action=(action) aria-keyshortcuts=(keys) aria-pressed=[is_toggle.then_some("false")] {
            (words) " " kbd { (keys.split(' ').next().unwrap_or_default()) }
        }
    }
}

/// The line that stands above signals which can be labelled.
pub(super) fn labelling() -> Markup {
    html! {
        p.labelling {
            button.start aria-keyshortcuts="L" { "Label the signals " kbd { "L" } } " " (button(SAVE_LABELS)) " " span {}
        }
    }
}

/// The dialogue that shows one signal.
pub(super) fn viewer() -> Markup {
    html! {
        dialog tabindex="-1" aria-labelledby="viewer-title" {
            h3 #viewer-title {}
            div.controls {
                @for control in STEPS.into_iter().chain(OTHERS) { (button(control)) }
                span.place role="status" {}
            }
            div.labels { div.controls {
                @for control in LABELS.into_iter().chain([NO_LABEL]) { (button(control)) }
                input aria-label="Note" aria-keyshortcuts="N" autocomplete="off" placeholder="N writes a note, and Enter ends it";
                (button(SAVE_LABELS))
                span.remark role="status" {}
            } }
            section {}
        }
    }
}
