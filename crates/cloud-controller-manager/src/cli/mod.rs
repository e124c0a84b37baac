//! The entry point: parses the command line, then runs a command or starts the controllers.

#[cfg(test)]
mod tests;

use std::{ffi::OsString, process::ExitCode};

use anyhow::bail;
use azure_cloud::process::{
    LogFlags,
    flags::{self, IgnoredFlag, Parsed},
};
use clap::{CommandFactory, error::ErrorKind};

use crate::{
    commands::{Command, PLAN_ERROR_STATUS},
    flags::Flags,
    startup,
};

/// Node lifecycle, routes and load balancers for Kubernetes on Azure.
#[derive(Debug, clap::Parser)]
#[command(name = "cloud-controller-manager", args_conflicts_with_subcommands = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    flags: Flags,
}

impl CommandLine {
    /// The flags of the command, or of the controllers if there is none.
    fn flags(&self) -> &Flags {
        self.command.as_ref().map_or(&self.flags, Command::flags)
    }
}

impl AsRef<LogFlags> for CommandLine {
    fn as_ref(&self) -> &LogFlags {
        &self.flags().log
    }
}

/// Upstream's flags that are accepted and have no effect, each with the reason.
pub const IGNORED_FLAGS: &[IgnoredFlag] = &[
    IgnoredFlag::boolean("allow-untagged-cloud", "Azure needs no cluster ID"),
    IgnoredFlag::value("concurrent-service-syncs", "all Services are planned together"),
    IgnoredFlag::boolean("contention-profiling", "there is no Go profiler"),
    IgnoredFlag::value("controller-start-interval", "controllers start together"),
    IgnoredFlag::boolean(
        "enable-leader-migration",
        "kube-controller-manager no longer runs cloud controllers",
    ),
    IgnoredFlag::value("external-cloud-volume-plugin", "volumes belong to the CSI drivers"),
    IgnoredFlag::value("feature-gates", "there are no gates; routes always follow watches"),
    IgnoredFlag::value("leader-migration-config", "kube-controller-manager no longer runs cloud controllers"),
    IgnoredFlag::value(
        "node-cidr-mask-size",
        "use --node-cidr-mask-size-ipv4 and --node-cidr-mask-size-ipv6",
    ),
    IgnoredFlag::value("node-sync-period", "Nodes are watched"),
    IgnoredFlag::boolean("profiling", "there is no Go profiler"),
];

/// Runs the program. `plan` exits with a status of its own on any error, because 1 means changes there.
pub fn main() -> ExitCode {
    let mut parsed = parse(std::env::args_os());
    let is_plan = match &mut parsed {
        Ok(parsed) => {
            parsed.flags.command.iter_mut().for_each(Command::log_only_warnings);
            matches!(parsed.flags.command, Some(Command::Plan(_)))
        }
        Err(_) => std::env::args_os().any(|word| word == "plan"),
    };
    let mut command_status = ExitCode::SUCCESS;
    let status = azure_cloud::process::main(parsed, async |line| match line.command {
        Some(command) => command.run().await.map(|status| command_status = status),
        None => startup::run(line.flags).await,
    });
    match status {
        _ if status == ExitCode::SUCCESS => command_status,
        _ if is_plan => PLAN_ERROR_STATUS.into(),
        failure => failure,
    }
}

/// Reads and checks a command line whose first word is the program. It starts nothing.
pub fn parse(
    words: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<Parsed<CommandLine>, clap::Error> {
    let mut parsed = flags::parse::<CommandLine>(words, IGNORED_FLAGS)?;
    if let Some(Command::Check(check)) = &mut parsed.flags.command {
        check.narrow_to(&parsed.given);
    }
    let checked = refuse_misplaced_command(&parsed.stray_words)
        .and_then(|()| refuse_stray_argument(&parsed))
        .and_then(|()| parsed.flags.flags().validate());
    checked
        .map_err(|error| CommandLine::command().error(ErrorKind::ValueValidation, format!("{error:#}")))?;
    Ok(parsed)
}

/// Stray words are ignored, but a mistyped command must not start the controllers.
fn refuse_misplaced_command(stray_words: &[String]) -> anyhow::Result<()> {
    for name in CommandLine::command().get_subcommands().map(clap::Command::get_name) {
        if let Some(word) = stray_words.iter().find(|word| strsim::damerau_levenshtein(word, name) <= 2) {
            bail!("{word:?} is no flag; for the command, write `{name}` before all flags");
        }
    }
    Ok(())
}

/// Ignoring a stray manifest would make a plan look safer than it is. The program name and booleans are
/// allowed, because flags pasted from a Deployment bring them along.
fn refuse_stray_argument(parsed: &Parsed<CommandLine>) -> anyhow::Result<()> {
    let advice = match parsed.flags.command {
        Some(Command::Plan(_)) => "give each manifest its own -f",
        Some(Command::Explain(_)) => "name one Service, as NAMESPACE/NAME",
        _ => return Ok(()),
    };
    let is_harmless = |word: &&String| {
        word.ends_with("cloud-controller-manager") || word.to_lowercase().parse::<bool>().is_ok()
    };
    match parsed.stray_words.iter().find(|word| !is_harmless(word)) {
        Some(word) => bail!("{word:?} is no flag; {advice}"),
        None => Ok(()),
    }
}
