<?php
// Runs before each PHP script of a check. It has PHPUnit write a report, and run only the chosen tests.

(static function () {
    $folder = getenv('NEXFORGE_TESTS');
    $words = $_SERVER['argv'] ?? [''];
    $isRunner = preg_match('~(^|[/\\\\])(simple-)?phpunit(-[\d.]+)?(\.phar)?$~', $words[0]);
    $runsNoTests = preg_grep('~^(-h$|--(help|version|list-|generate-|migrate-|check-version|atleast-|warm-))~', $words);
    if (!$folder || !$isRunner || $runsNoTests) {
        return;
    }
    $orders = json_decode(file_get_contents("$folder/orders"), true);
    $file = "$folder/" . bin2hex(random_bytes(8)) . '.phpunit';
    touch($file); // a run that is cut short leaves it empty
    putenv('NEXFORGE_TESTS'); // a runner that a test starts is no part of the check

    $added = [];
    $written = $file;
    if (preg_match('~\0--log-junit[=\0]([^\0]+)~', implode("\0", $words), $own)) {
        $written = preg_match('~^(/|\w:)~', $own[1]) ? $own[1] : getcwd() . "/$own[1]";
        file_exists($written) && file_put_contents($written, '');
    } else {
        $added = ['--log-junit', $file];
    }
    $methods = array_unique(preg_replace('~\[.*~s', '', $orders['tests']));
    $choice = '~^(' . implode('|', array_map('preg_quote', $methods)) . ')\b~';
    if ($methods && strlen($choice) < 6000 && !preg_grep('~^--filter~', $words)) {
        array_push($added, '--filter', $choice);
    }
    if (!$orders['may_stop_early']) {
        $words = array_values(preg_grep('~^--stop-on-~', $words, PREG_GREP_INVERT));
    }
    array_splice($words, 1, 0, $added);
    $GLOBALS['argv'] = $_SERVER['argv'] = $words;
    $GLOBALS['argc'] = $_SERVER['argc'] = count($words);

    $process = getmypid();
    $end = static function () use ($folder, $file, $written, $orders, $process) {
        if (getmypid() !== $process) {
            return;
        }
        if ($written !== $file && file_exists($written)) {
            copy($written, $file);
        }
        // Failures that may be allowed must not keep the rest of the check from running.
        if ($orders['goes_on'] && preg_match('~<(failure|error) type="(?![^"]*Risky)~', file_get_contents($file))) {
            touch("$folder/hidden_exit_code");
            exit(0);
        }
    };
    register_shutdown_function('register_shutdown_function', $end); // after those of the project
})();

// The one that this file stands in front of.
foreach (array_reverse([php_ini_loaded_file(), ...explode(',', php_ini_scanned_files())]) as $nexforgeFile) {
    $nexforgeFile = trim((string) $nexforgeFile);
    $nexforgeFile = $nexforgeFile ? (@parse_ini_file($nexforgeFile)['auto_prepend_file'] ?? '') : '';
    if ($nexforgeFile && basename($nexforgeFile) !== basename(__FILE__)) {
        require $nexforgeFile;
        break;
    }
}
unset($nexforgeFile);
