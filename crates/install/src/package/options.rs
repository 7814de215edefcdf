//! The options that each runner knows. Any other option in an entry is meant for the package's own
//! program: a runner would refuse it, or take the package for its value.

/// The options of one runner, separated by white space.
struct Options {
    switches: &'static str,
    with_value: &'static str,
}

const NPX: Options = Options {
    switches: "-y --yes -q --quiet --silent --prefer-online --prefer-offline --offline
        --ignore-scripts --legacy-peer-deps",
    with_value: "-p --package -c --call --registry --reg --userconfig --globalconfig --cache
        --node-options --loglevel",
};

const BUNX: Options = Options {
    switches: "-y --yes --bun --silent",
    with_value: "-p --package -c --call --registry",
};

const UVX: Options = Options {
    switches: "-q --quiet -U --upgrade -n --no-cache --isolated --refresh --reinstall --offline
        --no-index --no-build --no-binary --no-config --no-progress --no-env-file --native-tls
        --compile-bytecode --managed-python --no-managed-python --no-python-downloads",
    with_value: "--from -w --with --with-editable --with-requirements --constraints --overrides
        -p --python --python-preference --python-platform --torch-backend --index --default-index
        -i --index-url --extra-index-url -f --find-links --index-strategy --keyring-provider
        --upgrade-package --refresh-package --reinstall-package --resolution --prerelease
        --exclude-newer --link-mode --env-file --config-file",
};

const PIPX: Options = Options {
    switches: "-q --quiet --no-cache --system-site-packages",
    with_value: "--spec --python -i --index-url --pip-args",
};

const DNX: Options = Options {
    switches: "-y --yes --prerelease --allow-roll-forward --ignore-failed-sources --no-http-cache
        --disable-parallel --interactive",
    with_value: "--source --add-source --configfile --verbosity",
};

const DOCKER: Options = Options {
    switches: "-i --interactive -t --tty -it -ti -d --detach --rm --init --read-only --privileged
        -P --publish-all -q --quiet --no-healthcheck --oom-kill-disable --sig-proxy",
    with_value: "-e --env --env-file -v --volume --volumes-from --volume-driver --mount --tmpfs
        -p --publish --expose --network --net --network-alias --add-host --dns --dns-option
        --dns-search --ip --ip6 --link --mac-address -h --hostname --domainname --name -l --label
        --label-file --annotation -u --user --group-add --userns -w --workdir --entrypoint
        --platform --pull --restart --runtime --isolation --cap-add --cap-drop --security-opt
        --device --device-cgroup-rule --gpus --ipc --pid --uts --cgroupns --cgroup-parent --sysctl
        --ulimit -m --memory --memory-reservation --memory-swap --memory-swappiness --shm-size
        --cpus -c --cpu-shares --cpu-period --cpu-quota --cpuset-cpus --cpuset-mems --pids-limit
        --oom-score-adj --blkio-weight --storage-opt --log-driver --log-opt --stop-signal
        --stop-timeout --health-cmd --health-interval --health-retries --health-start-period
        --health-timeout -a --attach --cidfile",
};

#[derive(Clone, Copy, PartialEq)]
pub enum OptionForm {
    Switch,
    WithValue,
}

/// How `runner` reads the option `name`. `None` if it has no such option.
pub fn form(runner: &str, name: &str) -> Option<OptionForm> {
    let options = match runner {
        // npm takes the registry of a scope as `--@scope:registry`.
        "npx" if name.starts_with("--@") && name.ends_with(":registry") => {
            return Some(OptionForm::WithValue);
        }
        "npx" => NPX,
        "bunx" => BUNX,
        "uvx" => UVX,
        "pipx" => PIPX,
        "dnx" => DNX,
        "docker" | "podman" => DOCKER,
        _ => return None,
    };

    let is_in = |names: &str| names.split_ascii_whitespace().any(|known| known == name);
    if is_in(options.switches) {
        Some(OptionForm::Switch)
    } else if is_in(options.with_value) {
        Some(OptionForm::WithValue)
    } else {
        None
    }
}
