use std::process::ExitCode;

use cloud_node_manager::{flags, run};

fn main() -> ExitCode {
    azure_cloud::process::main(flags::parse(std::env::args_os()), run)
}
