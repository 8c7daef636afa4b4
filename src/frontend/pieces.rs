//! All the pieces of one subband in one polarisation, which are its own or lie among the slices of a whole band.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use memmap2::MmapMut;

use super::piece::Piece;
use crate::system::Spares;

/// Slices that follow each other in time.
pub struct HeldSlices {
    /// The pieces of each fill its start.
    pub slices: Vec<MmapMut>,
    pub pieces_per_slice: usize,
    /// The number of pieces in each subband and polarisation.
    pub piece_count: usize,
    /// The slices' memory goes here when they are dropped.
    pub spares: Arc<Spares<MmapMut>>,
    /// Its receiver learns when that has happened.
    pub _presence: Sender<()>,
}

impl Drop for HeldSlices {
    fn drop(&mut self) {
        self.slices.drain(..).for_each(|slice| self.spares.put(slice));
    }
}

/// A clone shares the pieces.
#[derive(Clone)]
pub enum Pieces {
    Own(Arc<Vec<Piece>>),
    /// The number counts subbands and their polarisations, in the order of a slice.
    Among(Arc<HeldSlices>, usize),
}

impl From<Vec<Piece>> for Pieces {
    fn from(pieces: Vec<Piece>) -> Self {
        Self::Own(Arc::new(pieces))
    }
}

impl Pieces {
    pub fn len(&self) -> usize {
        match self {
            Self::Own(pieces) => pieces.len(),
            Self::Among(held, _) => held.piece_count,
        }
    }

    /// Those from an index on that lie side by side in memory. It is empty beyond the last.
    pub fn run_from(&self, index: usize) -> &[Piece] {
        match self {
            _ if index >= self.len() => &[],
            Self::Own(pieces) => &pieces[index..],
            Self::Among(held, series) => {
                let (slice, within) = (index / held.pieces_per_slice, index % held.pieces_per_slice);
                let bytes = size_of::<Piece>() * held.pieces_per_slice.min(held.piece_count - (index - within));
                &bytemuck::cast_slice(&held.slices[slice][series * bytes..][..bytes])[within..]
            }
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &[Piece]> {
        let mut index = 0;
        std::iter::from_fn(move || {
            Some(self.run_from(index)).filter(|run| !run.is_empty()).inspect(|run| index += run.len())
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Piece> {
        self.runs().flatten()
    }

    /// Changes each piece, which is given with its index. They are copied first if they are shared.
    pub fn edit(&mut self, mut change: impl FnMut(usize, &mut Piece)) {
        if matches!(self, Self::Among(..)) {
            *self = Vec::from_iter(self.runs()).concat().into();
        }
        if let Self::Own(pieces) = self {
            Arc::make_mut(pieces).iter_mut().enumerate().for_each(|(index, piece)| change(index, piece));
        }
    }
}
