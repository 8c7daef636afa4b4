//! What shards or a campaign have given.

use super::Coverage;
use crate::format::saved::outline_v1::OutlineV1;
use crate::search::outline::Replanned;
use crate::search::saved::Finished;

pub struct Gathered {
    pub replanned: Replanned,
    pub outline: OutlineV1,
    pub finished: Finished,
    pub coverage: Coverage,
}
