package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/decklog/decklog/events/telemetry"
)

const (
	logFormatFlag = "log-format"
	jsonLogs      = "json"
)

// logging is how a server writes its log, which goes to the standard error.
type logging struct {
	format, level string
}

func (l *logging) add(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, logFormatFlag, "text", "`format` of the log: text or json")
	flags.StringVar(&l.level, "log-level", "info", "least `level` to log: debug, info, warn or error")
}

func (l *logging) start() error {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return fmt.Errorf("--log-level takes debug, info, warn or error, not %q", l.level)
	}

	var handler slog.Handler
	switch options := (&slog.HandlerOptions{Level: level}); l.format {
	case "text":
		handler = slog.NewTextHandler(os.Stderr, options)
	case jsonLogs:
		handler = slog.NewJSONHandler(os.Stderr, options)
	default:
		return fmt.Errorf("--%s takes text or json, not %q", logFormatFlag, l.format)
	}
	slog.SetDefault(slog.New(telemetry.WithIDs(handler)))
	// The Kubernetes libraries would write lines of their own form in between.
	klog.SetSlogLogger(slog.Default())
	return nil
}

// reportFailure prints why a command has failed, as a line of its log if a program reads that.
func reportFailure(out io.Writer, command *cobra.Command, err error) {
	// Libraries quote the arguments that they reject.
	cause := userInfo.ReplaceAllString(err.Error(), "://***@")
	if format := command.Flags().Lookup(logFormatFlag); format != nil && format.Value.String() == jsonLogs {
		slog.New(slog.NewJSONHandler(out, nil)).Error("decklog has failed", "error", cause)
		return
	}
	fmt.Fprintln(out, "decklog:", cause)
}
