//! The rule by which every search for tones ranks its places: take the best, blank its tone, and repeat.
//!
//! Blanking never raises a score, so an old score or a screen's estimate remains a bound. Only the place with the
//! greatest bound needs a second look, and it wins if its exact score still beats every other bound. This is the lazy
//! form of a greedy search.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The places that may still be over the threshold, each with a bound on its score.
pub struct Contest<Place, Score> {
    /// The greatest bound sorts last, and among equal bounds the first place does.
    bounds: BTreeSet<(Score, Reverse<Place>)>,
}

impl<Place: Copy + Ord, Score: Copy + Ord> Contest<Place, Score> {
    pub fn new(bounds: impl IntoIterator<Item = (Place, Score)>) -> Self {
        Self { bounds: bounds.into_iter().map(|(place, bound)| (bound, Reverse(place))).collect() }
    }

    /// The place with the greatest bound.
    pub fn leader(&self) -> Option<Place> {
        self.bounds.last().map(|&(_, Reverse(place))| place)
    }

    /// The same, if that bound is above some score.
    pub fn leader_above(&self, score: Score) -> Option<Place> {
        self.bounds.last().filter(|&&(bound, _)| bound > score).map(|&(_, Reverse(place))| place)
    }

    /// Replaces the leader's bound by its exact score, which is `None` if that lies under the threshold. Returns
    /// whether it has won. A winner stays in the contest, since its place may hold another tone.
    pub fn judge_leader(&mut self, score: Option<Score>) -> bool {
        let (Some((_, place)), Some(score)) = (self.bounds.pop_last(), score) else { return false };
        let has_won = self.bounds.last().is_none_or(|&runner_up| (score, place) > runner_up);
        self.bounds.insert((score, place));
        has_won
    }

    /// Takes the leader out of the contest.
    pub fn withdraw_leader(&mut self) {
        self.bounds.pop_last();
    }

    /// Lowers the bound of each chosen place to what `new_bound` gives, or drops the place if that is `None`.
    pub fn tighten(&mut self, is_chosen: impl Fn(Place) -> bool, new_bound: impl Fn(Place) -> Option<Score>) {
        let chosen = Vec::from_iter(self.bounds.iter().copied().filter(|&(_, Reverse(place))| is_chosen(place)));
        for entry @ (old_bound, Reverse(place)) in chosen {
            self.bounds.remove(&entry);
            self.bounds.extend(new_bound(place).map(|bound| (bound.min(old_bound), Reverse(place))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Contest;

    #[test]
    fn places_win_in_the_order_of_their_exact_scores_whatever_their_bounds() {
        let mut scores = [Some(5), Some(9), None, Some(9), Some(7)];
        let mut contest = Contest::new([(0, 30), (1, 9), (2, 20), (3, 12), (4, 8)]);
        let mut winners = Vec::new();
        while let Some(place) = contest.leader() {
            if contest.judge_leader(scores[place]) {
                winners.push(place);
                scores[place] = None;
            }
        }
        assert_eq!(winners, [1, 3, 4, 0]);
    }
}
