fn main() -> std::process::ExitCode {
    cobol_verify::cli::main()
}
