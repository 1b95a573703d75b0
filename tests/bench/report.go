package main

import (
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

// unit says how a row's figures are printed, and which way is better.
type unit string

const (
	perSecond    unit = ""
	milliseconds unit = " ms"
	megabytes    unit = " MB"
	occasions    unit = " in all"
)

func (u unit) format(figure float64) string {
	switch {
	case u != occasions && figure < 10:
		return fmt.Sprintf("%.2f%s", figure, u)
	case u != occasions && figure < 100:
		return fmt.Sprintf("%.1f%s", figure, u)
	default:
		return humanize.Comma(int64(math.Round(figure))) + string(u)
	}
}

// advantage is how many times better figure is than baseline.
func (u unit) advantage(figure, baseline float64) float64 {
	if u == perSecond {
		return figure / baseline
	}
	return baseline / figure
}

func report(chosen settings, ours, theirs results) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s Applications of %.1f KB, %d clients, HTTP/1.1 over TLS, no compression, one run each.\n",
		humanize.Comma(int64(chosen.objects)), float64(len(application(applicationName(0), 0, "v1.0.0")))/1000, clients)
	fmt.Fprintf(&text, "The clients are an ordinary user, bound to the role %s in each namespace.\n", memberRole)
	fmt.Fprintf(&text, "Hardware, shared with the load generator: %s.\n", hardware())
	text.WriteString("A ratio above 1 is in decklog's favour: more per second, less time or less memory.\n\n")
	text.WriteString("| | kube-apiserver + etcd | decklog | ratio |\n|---|--:|--:|--:|\n")
	for _, r := range chosen.rows {
		if !r.ofConsole {
			fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", r.name, r.cell(theirs), r.cell(ours), r.ratio(ours, theirs))
		}
	}
	return text.String() + consoleTable(chosen.objects, ours)
}

func (r row) cell(figures results) string {
	if figure, ok := figures[r.name]; ok {
		return r.unit.format(figure)
	}
	return ""
}

func (r row) ratio(ours, theirs results) string {
	figure, measured := ours[r.name]
	baselines := ours
	if r.comparedWith.ofPeer {
		baselines = theirs
	}
	if own, ok := baselines[r.comparedWith.row]; ok && measured {
		// These are near 1, where a second decimal matters.
		return fmt.Sprintf("%.2f× %s", r.unit.advantage(figure, own), r.comparedWith.called)
	}
	if peers, ok := theirs[r.name]; ok && measured {
		return fmt.Sprintf("%.1f×", r.unit.advantage(figure, peers))
	}
	return ""
}

// hardware describes as much of the machine as the system reveals.
func hardware() string {
	facts := []string{fmt.Sprintf("%d cores", runtime.NumCPU())}
	if system, err := procfs.NewDefaultFS(); err == nil {
		if processors, err := system.CPUInfo(); err == nil && len(processors) > 0 && processors[0].ModelName != "" {
			facts[0] += " of " + processors[0].ModelName
		}
		if memory, err := system.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			facts = append(facts, humanize.IBytes(*memory.MemTotalBytes)+" of memory")
		}
	}
	return strings.Join(append(facts, runtime.GOOS+"/"+runtime.GOARCH), ", ")
}
