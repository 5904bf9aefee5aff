package main

import (
	"os"
	"strings"
	"testing"
)

func Example() {
	main()
	// Output: host7 has "hello"
}

func TestTheDocsShowThisProgram(t *testing.T) {
	read := func(path string) string {
		return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
	}
	program := read("main.go")
	if n := strings.Count(program, "\n"); n > 30 {
		t.Errorf("main.go has %d lines, and the docs promise 30", n)
	}
	if !strings.Contains(read("../../docs/go-api.md"), "```go\n"+program+"```\n") {
		t.Error("docs/go-api.md does not show main.go as it is; paste it in again")
	}
}
