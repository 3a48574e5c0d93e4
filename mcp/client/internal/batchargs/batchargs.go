// Package batchargs quotes the arguments of a Windows batch file. It leaves "%" and line
// breaks to its caller, since no quoting protects them.
package batchargs

import "strings"

// Quote returns the arguments, each after a space. It quotes for two readers: cmd.exe,
// and then the program that the batch file gives them to. Both switch at a quote, but
// only the program knows \" as an escape, so they can disagree on what is quoted. A quote is
// therefore added wherever the next character needs it: a space must be quoted for the
// program, and an operator for cmd.exe.
func Quote(args []string) string {
	var line []byte
	var cmdQuoted, programQuoted bool
	backslashes := 0 // At the end of line. Before a quote, they are doubled.
	quote := func() {
		line = append(line, strings.Repeat(`\`, backslashes)+`"`...)
		cmdQuoted, programQuoted, backslashes = !cmdQuoted, !programQuoted, 0
	}
	for _, arg := range args {
		line, backslashes = append(line, ' '), 0
		if arg == "" || strings.ContainsAny(arg, " \t"+operators) {
			quote()
		}
		for _, c := range []byte(arg) {
			switch {
			case c == '"':
				line = append(line, strings.Repeat(`\`, backslashes+1)...)
				cmdQuoted = !cmdQuoted
			case (c == ' ' || c == '\t') && !programQuoted, strings.IndexByte(operators, c) >= 0 && !cmdQuoted:
				quote()
			}
			line = append(line, c)
			if c == '\\' {
				backslashes++
			} else {
				backslashes = 0
			}
		}
		if programQuoted {
			quote()
		}
	}
	return string(line)
}

// operators act on cmd.exe, or divide a batch file's arguments, unless they are quoted.
const operators = "&|<>^()%!,;="
