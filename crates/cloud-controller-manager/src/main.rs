fn main() -> std::process::ExitCode {
    cloud_controller_manager::cli::main()
}
