//! The three ways in which the cells of a coherence level are searched.

use std::ops::{Index, IndexMut};

/// They are in the order in which their tones are confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ToneMethod {
    /// The Taylor tree sums powers along straight paths.
    Tree,
    /// The tracker sums likelihood ratios over tracks that wander, bend, or come and go.
    Tracker,
    /// The second stage confirms the tree's best paths with longer spectra.
    SecondStage,
}

impl ToneMethod {
    pub const ALL: [Self; 3] = [Self::Tree, Self::Tracker, Self::SecondStage];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tree => "tree",
            Self::Tracker => "tracker",
            Self::SecondStage => "second stage",
        }
    }
}

/// One value for each method.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerMethod<T>(pub [T; ToneMethod::ALL.len()]);

impl<T> PerMethod<T> {
    pub fn from_fn(value_of: impl FnMut(ToneMethod) -> T) -> Self {
        Self(ToneMethod::ALL.map(value_of))
    }
}

impl<T> Index<ToneMethod> for PerMethod<T> {
    type Output = T;

    fn index(&self, method: ToneMethod) -> &T {
        &self.0[method as usize]
    }
}

impl<T> IndexMut<ToneMethod> for PerMethod<T> {
    fn index_mut(&mut self, method: ToneMethod) -> &mut T {
        &mut self.0[method as usize]
    }
}
