package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A call is a utility's command line: the letters and digits of all its options, and its other words.
type call struct {
	options string
	words   []string
}

// Each has only the options that the tests use.
var utilities = map[string]func(call){
	"cat":   func(c call) { fmt.Print(read(c.words)) },
	"cp":    func(c call) { check(os.WriteFile(c.target(), []byte(read(c.words[:1])), 0o666)) },
	"mv":    func(c call) { check(os.Rename(c.words[0], c.target())) },
	"grep":  grep,
	"sed":   sed,
	"head":  func(c call) { all, count := c.linesAndCount(); fmt.Print(strings.Join(all[:count], "")) },
	"tail":  func(c call) { all, count := c.linesAndCount(); fmt.Print(strings.Join(all[len(all)-count:], "")) },
	"wc":    wc,
	"rm":    each(os.RemoveAll),
	"mkdir": each(func(path string) error { return os.MkdirAll(path, 0o777) }),
	"touch": each(func(path string) error {
		must(os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o666)).Close()
		return os.Chtimes(path, time.Now(), time.Now())
	}),
	"ls": func(c call) {
		path := append(c.words, ".")[0]
		if !must(os.Stat(path)).IsDir() {
			fmt.Println(path)
			return
		}
		for _, entry := range must(os.ReadDir(path)) {
			fmt.Println(entry.Name())
		}
	},
	"env": func(call) { fmt.Println(strings.Join(os.Environ(), "\n")) },
	"seq": func(c call) {
		bounds := append([]string{"1"}, c.words...)[len(c.words)-1:]
		for number := must(strconv.Atoi(bounds[0])); number <= must(strconv.Atoi(bounds[1])); number++ {
			fmt.Println(number)
		}
	},
	"setsid": func(c call) {
		command := exec.Command(c.words[0], c.words[1:]...)
		command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
		check(command.Start())
	},
	"tee": func(c call) {
		text := read(nil)
		fmt.Print(text)
		each(func(path string) error { return os.WriteFile(path, []byte(text), 0o666) })(c)
	},
	"truncate": func(c call) {
		check(must(os.Create(c.words[1])).Truncate(int64(must(strconv.Atoi(c.words[0])))))
	},
	"chmod":    func(call) {},
	"printenv": func(c call) { fmt.Println(os.Getenv(c.words[0])) },
	"yes": func(c call) {
		for {
			must(fmt.Println(append(c.words, "y")[0]))
		}
	},
	"sleep": func(c call) { time.Sleep(must(time.ParseDuration(c.words[0] + "s"))) },
}

func wc(c call) {
	text := read(c.words)
	if c.has("c") {
		fmt.Println(len(text))
	} else {
		fmt.Println(len(lines(text)))
	}
}

func parse(words []string) (c call) {
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			c.options += word[1:]
		} else {
			c.words = append(c.words, word)
		}
	}
	return c
}

func (c call) has(option string) bool {
	return strings.Contains(c.options, option)
}

func (c call) target() string {
	if found, err := os.Stat(c.words[1]); err == nil && found.IsDir() {
		return filepath.Join(c.words[1], filepath.Base(c.words[0]))
	}
	return c.words[1]
}

// linesAndCount reads `-5`, `-n5` and `-n 5`. The count is at most that of the lines.
func (c call) linesAndCount() ([]string, int) {
	number, files := strings.TrimPrefix(c.options, "n"), c.words
	if c.options == "n" {
		number, files = files[0], files[1:]
	} else if number == "" {
		number = "10"
	}
	all, count := lines(read(files)), must(strconv.Atoi(number))
	if count > len(all) {
		count = len(all)
	}
	return all, count
}

func each(act func(string) error) func(call) {
	return func(c call) {
		for _, path := range c.words {
			check(act(path))
		}
	}
}

func read(files []string) (text string) {
	if len(files) == 0 {
		return string(must(io.ReadAll(os.Stdin)))
	}
	for _, file := range files {
		text += string(must(os.ReadFile(file)))
	}
	return text
}

func lines(text string) []string {
	return regexp.MustCompile(`(?s)[^\n]*\n|.+`).FindAllString(text, -1)
}

// basicPattern reads a POSIX basic expression, in which brackets and braces are plain characters.
func basicPattern(pattern string) *regexp.Regexp {
	return must(regexp.Compile("(?m)" + regexp.MustCompile(`[(){}+?|]`).ReplaceAllString(pattern, `\$0`)))
}

func grep(c call) {
	pattern, found := basicPattern(c.words[0]), []string{}
	for _, line := range lines(read(c.words[1:])) {
		if pattern.MatchString(strings.TrimSuffix(line, "\n")) != c.has("v") {
			found = append(found, line)
		}
	}
	if c.has("c") {
		fmt.Println(len(found))
	} else if !c.has("q") {
		fmt.Print(strings.Join(found, ""))
	}
	if len(found) == 0 {
		os.Exit(1)
	}
}

// sed knows only `-i s/OLD/NEW/`, and replaces every match.
func sed(c call) {
	parts := strings.Split(c.words[0], c.words[0][1:2])
	for _, file := range c.words[1:] {
		changed := basicPattern(parts[1]).ReplaceAllLiteralString(read([]string{file}), parts[2])
		check(os.WriteFile(file, []byte(changed), 0o666))
	}
}
