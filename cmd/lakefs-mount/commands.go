package main

import (
	"embed"
	"strings"

	"github.com/spf13/cobra"
)

// commands maps each command's name to its constructor.
type commands map[string]func() *cobra.Command

// groups lists every command, under the heading that --help gives it. A new command needs an entry
// here and a file help/NAME.txt.
var groups = []struct {
	title    string
	commands commands
}{
	{"Load files:", commands{"create": createCommand, "append": appendCommand, "overwrite": overwriteCommand}},
	{"Change rows:", commands{"upsert": upsertCommand, "update": updateCommand, "delete": deleteCommand}},
	{"Read:", commands{"sql": sqlCommand, "show": showCommand, "tables": tablesCommand, "info": infoCommand, "history": historyCommand, "diff": diffCommand}},
	{"Mount:", commands{"mount": mountCommand, "unmount": unmountCommand}},
	{"Serve engines:", commands{"serve": serveCommand}},
	{"Manage tables:", commands{
		"alter": alterCommand, "clone": cloneCommand, "tag": tagCommand, "restore": restoreCommand, "rename": renameCommand, "drop": dropCommand, "undrop": undropCommand,
	}},
	{"Branch:", commands{"branch": branchCommand, "merge": mergeCommand}},
	{"Exchange data:", commands{"attach": attachCommand, "import": importCommand, "export": exportCommand}},
	{"Maintain a lake:", commands{
		"compact": compactCommand, "vacuum": vacuumCommand, "purge": purgeCommand, "check": checkCommand, "backup": backupCommand,
	}},
	{"Share a lake:", commands{"init": initCommand, "take-over": takeOverCommand}},
}

// topics are the files in help/ that hold rules which several commands share.
var topics = []string{"text", "values", "parquet", "sql-files", "sql-rules", "sql-transactions", "write-folders", "delta", "hudi", "iceberg", "publishing", "hdfs", "erasure"}

//go:embed help/*.txt
var helpFiles embed.FS

// rootCommand builds the command tree. If args name a command, only that command is built, because
// building them all takes a twentieth of a small write.
func rootCommand(args []string) *cobra.Command {
	root := withHelp(&cobra.Command{Use: "lakefs-mount", Version: release, SilenceErrors: true, SilenceUsage: true})
	for _, group := range groups {
		if len(args) > 0 && group.commands[args[0]] != nil {
			root.AddCommand(withHelp(group.commands[args[0]]()))
			return root
		}
	}
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, newCommand := range group.commands {
			command := withHelp(newCommand())
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	for _, topic := range topics {
		root.AddCommand(withHelp(&cobra.Command{Use: topic}))
	}

	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Without a RunE, cobra would print help and succeed for a shell that it does not know.
		withHelp(completion).RunE = func(*cobra.Command, []string) error { return usagef("name a shell: bash, zsh or fish") }
	}
	return root
}

// withHelp fills in a command's help from help/NAME.txt. The file's first line is the summary, and
// the examples follow a line "Examples:".
func withHelp(cmd *cobra.Command) *cobra.Command {
	text, _ := helpFiles.ReadFile("help/" + cmd.Name() + ".txt") // a test finds a missing file
	cmd.Long, cmd.Example, _ = strings.Cut(strings.TrimSpace(string(text)), "\n\nExamples:\n")
	summary, _, _ := strings.Cut(cmd.Long, "\n")
	cmd.Short = strings.TrimSuffix(summary, ".")
	return cmd
}
