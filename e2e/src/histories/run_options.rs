//! How a history is run: with a crash, with sabotage, and with how much of a journal.

use super::sabotage::Sabotage;

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    pub crash: Option<CrashPoint>,
    pub sabotage: Sabotage,
    pub journal: JournalLevel,
}

/// When the controller is replaced by a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CrashPoint {
    /// Counts the writes to Azure and the patches of Services together, from 0.
    pub write: usize,
    pub moment: CrashMoment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CrashMoment {
    /// The write has not been sent.
    Before,
    /// Azure has accepted the write, and goes on with it.
    During,
    /// The write has ended, but the controller has not seen its result.
    After,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum JournalLevel {
    #[default]
    Off,
    /// The edits, and a summary of each write.
    Writes,
    /// Also each read, each request as it was sent, and all that users are told.
    Full,
}
