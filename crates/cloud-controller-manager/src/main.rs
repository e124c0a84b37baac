use std::process::ExitCode;

use cloud_controller_manager::{flags, startup};

fn main() -> ExitCode {
    azure_cloud::process::main(flags::parse(std::env::args_os()), async |line| match line.command {
        Some(command) => command.run().await,
        None => startup::run(line.flags).await,
    })
}
