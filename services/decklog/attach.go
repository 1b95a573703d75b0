package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

const (
	attachmentsPath = "/apis/decklog/v1/attachments"
	// agentPatience allows for an agent that has yet to list a large cluster.
	agentPatience = 30 * time.Second
)

func attachCommand() *cobra.Command {
	var (
		o      clientOptions
		wanted attachment.Attachment
	)
	command := &cobra.Command{
		Use:   "attach PROJECT",
		Short: "Have an agent run a project's rollouts, services and routes on a cluster",
		Long: "Create a project's Attachment, and print what its agent says of it. `kubectl edit attachment PROJECT`\n" +
			"changes what the project may do there, and `kubectl delete attachment PROJECT` detaches it.\n" + findsServer,
		Example: "  decklog attach shop\n  decklog attach shop --cluster=production --to-namespace=shop-live",
		Args:    arguments(1, 1, "a project"),
		RunE: func(command *cobra.Command, args []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			wanted.Name = args[0]
			if _, err := send(command.Context(), server, http.MethodPost, attachmentsPath, wanted); err != nil {
				return err
			}
			verdict, err := server.awaitCarrier(command.Context(), wanted.Name)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), verdict)
			return err
		},
	}
	o.addClient(command)
	flags, spec := command.Flags(), &wanted.Spec
	flags.StringVar(&spec.ControlNamespace, "control-namespace", argocd.Namespace,
		"`name` of the namespace whose agent carries it")
	flags.StringVar(&spec.Cluster, "cluster", argocd.InClusterName, "`name` of a cluster that is registered there")
	flags.StringVar(&spec.Namespace, "to-namespace", "", "`name` of the namespace in that cluster; the project's if unset")
	flags.StringVar(&spec.IngressClass, "ingress-class", "",
		"`name` of the class of its Ingresses; the cluster's default if unset")
	onlyWhenTyped(command, "cluster", "to-namespace", "ingress-class")
	return command
}

// awaitCarrier words an agent's first report. It is an error unless the project has a namespace there.
func (c *client) awaitCarrier(ctx context.Context, project string) (string, error) {
	var (
		found attachment.Attachment
		ready *metav1.Condition
	)
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, agentPatience, true, func(context.Context) (bool, error) {
		body, err := c.call(ctx, http.MethodGet, attachmentsPath+"/"+url.PathEscape(project), nil)
		if err == nil {
			err = json.Unmarshal(body, &found)
		}
		ready = meta.FindStatusCondition(found.Status.Conditions, attachment.Ready)
		return ready != nil, err
	})
	stays := "The attachment stays. To take it back: kubectl delete attachment " + project
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("no agent of %s has answered in %s; is one running?\n%s",
			found.Spec.ControlNamespace, agentPatience, stays)
	case err != nil:
		return "", err
	case ready.Status != metav1.ConditionTrue && len(found.Status.Problems) == 0:
		return "", fmt.Errorf("%s is not carried yet: %s\n%s", project, printable(ready.Message), stays)
	}
	verdict := make([]string, 0, 1+len(found.Status.Problems))
	verdict = append(verdict, fmt.Sprintf("%s is attached to the namespace %s of %s. Objects carried: %d",
		project, found.Spec.Namespace, printable(found.Spec.Cluster), found.Status.Carried))
	for _, problem := range found.Status.Problems {
		verdict = append(verdict, printable(fmt.Sprintf("%s %s: %s", problem.Kind, problem.Name, problem.Message)))
	}
	return strings.Join(verdict, "\n  "), nil
}
