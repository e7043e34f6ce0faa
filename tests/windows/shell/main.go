// A stand-in for Git Bash and its utilities under Wine, which cannot run the real one's fork.
//
// Most tests give their commands in POSIX syntax. With this they run on Windows too, and so put NexForge's own handling
// of files, locks and processes to the test. It is one program, which goes by the name that it is started under.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--names" {
		for name := range utilities {
			fmt.Println(name)
		}
		return
	}
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe")
	if utility, ok := utilities[name]; ok {
		utility(parse(os.Args[1:]))
		return
	}
	shell(os.Args[1:])
}

// shell takes `-c COMMAND`, `-n` to check the syntax of its input, or a script's path.
func shell(words []string) {
	var source io.Reader = os.Stdin
	var arguments []string
	switch {
	case len(words) > 1 && words[0] == "-c":
		source = strings.NewReader(words[1])
		if len(words) > 2 {
			arguments = words[3:]
		}
	case len(words) > 0 && words[0] != "-n":
		source, arguments = must(os.Open(words[0])), words[1:]
	}
	program := must(syntax.NewParser().Parse(source, ""))
	if len(words) > 0 && words[0] == "-n" {
		return
	}
	streams := interp.StdIO(os.Stdin, os.Stdout, os.Stderr)
	runner := must(interp.New(streams, interp.Params(append([]string{"--"}, arguments...)...), interp.OpenHandler(open)))
	err := runner.Run(context.Background(), program)
	if status, ok := interp.IsExitStatus(err); ok {
		os.Exit(int(status))
	}
	check(err)
}

func open(ctx context.Context, path string, flag int, mode os.FileMode) (io.ReadWriteCloser, error) {
	if path == "/dev/null" {
		return os.OpenFile(os.DevNull, os.O_RDWR, 0)
	}
	return interp.DefaultOpenHandler()(ctx, path, flag, mode)
}

func must[Value any](value Value, err error) Value {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}
