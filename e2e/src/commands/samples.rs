//! `cargo e2e samples`: checks installers' cloud configs and command lines against the product's parsers.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use e2e::harness::Binaries;

use super::files::files_in;

/// `x.json` is an Azure Stack config if `x.environment.json` lies beside it.
const ENVIRONMENT: &str = "environment.json";

pub fn run(folder: &Path) -> Result<()> {
    let mut configs = files_in(folder, &["json", "yaml"])?;
    configs.retain(|file| !file.to_string_lossy().ends_with(ENVIRONMENT));
    ensure!(!configs.is_empty(), "{} holds no cloud config", folder.display());
    for file in configs {
        let variants = check_config(&file).with_context(|| file.display().to_string())?;
        println!("{}: valid, and the same with {}", file.display(), variants.join(", "));
    }

    let file = folder.join("command-lines.txt");
    let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let lines: Vec<_> =
        text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#')).collect();
    ensure!(!lines.is_empty(), "{} holds no command line", file.display());
    for (line, number) in &lines {
        check_command_line(line).with_context(|| format!("{}:{number}", file.display()))?;
    }
    println!("{}: {} command lines parse", file.display(), lines.len());
    Ok(())
}

/// Returns the names of the other spellings that gave the same output.
fn check_config(file: &Path) -> Result<Vec<&'static str>> {
    let text = fs::read_to_string(file)?;
    let scratch = tempfile::NamedTempFile::new()?;
    let environment = Some(file.with_extension(ENVIRONMENT)).filter(|file| file.exists());
    let outputs = |text: &str| {
        fs::write(&scratch, text)?;
        let output = |format| check_offline(scratch.path(), environment.as_deref(), format);
        anyhow::Ok([output("text")?, output("json")?])
    };
    let expected = outputs(&text)?;
    let variants = variants(&text);
    for (name, variant) in &variants {
        ensure!(*variant != text, "it cannot be rewritten with {name}");
        let found = outputs(variant).with_context(|| format!("with {name}"))?;
        ensure!(
            found == expected,
            "with {name} it prints\n{}in place of\n{}",
            found.concat(),
            expected.concat()
        );
    }
    Ok(variants.into_iter().map(|(name, _)| name).collect())
}

fn check_offline(config: &Path, environment: Option<&Path>, format: &str) -> Result<String> {
    let mut command = Command::new(&Binaries::get()?.controller);
    command.args(["check", "--offline", "--configure-cloud-routes=false", "--output", format]);
    command.arg("--cloud-config").arg(config);
    let output =
        command.env_clear().envs(environment.map(|file| ("AZURE_ENVIRONMENT_FILEPATH", file))).output()?;
    ensure!(output.status.success(), "check failed: {}", String::from_utf8_lossy(&output.stderr));
    ensure!(!output.stdout.is_empty(), "check printed nothing");
    Ok(String::from_utf8(output.stdout)?)
}

fn variants(text: &str) -> Vec<(&'static str, String)> {
    let json_fields = text.trim_end().strip_suffix('}');
    let mut variants = vec![
        ("a byte-order mark", format!("\u{feff}{text}")),
        ("CRLF", format!("{text}\n").replace("\r\n", "\n").replace('\n', "\r\n")),
        ("upper-case keys", with_upper_case_keys(text, json_fields.is_some())),
    ];
    // Block YAML has no commas.
    variants.extend(json_fields.map(|fields| match fields.trim_end().strip_suffix(',') {
        Some(fields) => ("no trailing comma", format!("{fields}\n}}")),
        None => ("a trailing comma", format!("{},\n}}", fields.trim_end())),
    }));
    variants
}

fn with_upper_case_keys(text: &str, is_json: bool) -> String {
    if is_json {
        // A key is the quoted text that a colon follows.
        let upper_end = |piece: &str| match piece.strip_suffix("\":").and_then(|start| start.rsplit_once('"'))
        {
            Some((before, key)) => format!("{before}\"{}\":", key.to_uppercase()),
            None => piece.to_owned(),
        };
        return text.split_inclusive("\":").map(upper_end).collect();
    }
    let upper_start = |line: &str| {
        line.split_once(':').map_or(line.into(), |(key, rest)| format!("{}:{rest}", key.to_uppercase()))
    };
    text.split_inclusive('\n').map(upper_start).collect()
}

fn check_command_line(line: &str) -> Result<()> {
    let words: Vec<_> = line.split_whitespace().collect();
    let stray_words = match words[0].trim_end_matches(".exe") {
        program if program.ends_with("cloud-controller-manager") => {
            cloud_controller_manager::cli::parse(&words).map(|parsed| parsed.stray_words)
        }
        program if program.ends_with("cloud-node-manager") => {
            cloud_node_manager::flags::parse(&words).map(|parsed| parsed.stray_words)
        }
        program => bail!("{program} is neither of the two programs"),
    };
    let stray_words = stray_words.map_err(|error| anyhow!("{error}"))?;
    ensure!(stray_words.is_empty(), "{stray_words:?} were not read as flags");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_change_their_case() {
        assert_eq!(
            with_upper_case_keys(r#"{"a": "b:c", "d":{"e": 1}}"#, true),
            r#"{"A": "b:c", "D":{"E": 1}}"#
        );
        assert_eq!(with_upper_case_keys("a: \"b:c\"\nd: e", false), "A: \"b:c\"\nD: e");
    }

    #[test]
    fn a_command_line_goes_to_the_parser_of_its_own_program() {
        assert!(check_command_line("/bin/cloud-node-manager.exe --wait-routes").is_ok());
        assert!(check_command_line("cloud-controller-manager --cloud-config=a --wait-routes").is_err());
    }
}
