//! The value of `--shard`, which `search` and `survey` share.

/// One of `count` even shares of a search.
#[derive(Clone, Copy)]
pub struct ShardArg {
    /// Counted from 1.
    pub number: usize,
    pub count: usize,
}

impl ShardArg {
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(number, count)| (number.parse(), count.parse())) {
            Some((Ok(number), Ok(count))) if (1..=count).contains(&number) => Ok(Self { number, count }),
            _ => Err("expected K/N, with K from 1 to N".into()),
        }
    }
}
