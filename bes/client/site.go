package client

import (
	"context"
	"errors"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
)

// Site reads the factory's attributes.
func (c *Client) Site(ctx context.Context) (*protocol.Site, error) {
	attributes, err := c.attributes(ctx, false)
	if err != nil {
		return nil, err
	}
	return protocol.ReadSite(attributes), nil
}

// List returns the caller's activities. At a site that is not a gridgate, those are the ones that it shows.
func (c *Client) List(ctx context.Context) ([]Activity, error) {
	attributes, err := c.attributes(ctx, true)
	if err != nil {
		return nil, err
	}
	var activities []Activity
	if protocol.ReadSite(attributes).Slots == nil {
		for _, reference := range bes.Children(attributes, "ActivityReference") {
			activities = append(activities, activityOf(reference))
		}
		return activities, nil
	}
	reply, err := c.call(ctx, protocol.ListActivities, gg.New(protocol.ListActivities.Name))
	for _, id := range gg.Children(reply, "ID") {
		activities = append(activities, Activity(soap.Text(id)))
	}
	return activities, err
}

func (c *Client) attributes(ctx context.Context, withActivities bool) (*etree.Element, error) {
	request := bes.New(protocol.GetFactoryAttributesDocument.Name)
	filter := protocol.Profile.Add(request, "BasicFilter")
	protocol.Profile.AddText(filter, "ActivityReferences", strconv.FormatBool(withActivities))
	protocol.Profile.AddText(filter, "ContainedResources", strconv.FormatBool(!withActivities))
	reply, err := c.call(ctx, protocol.GetFactoryAttributesDocument, request)
	if err != nil {
		return nil, err
	}
	attributes := bes.Child(reply, "FactoryResourceAttributesDocument")
	if attributes == nil {
		return nil, errors.New("the site's reply holds no attributes")
	}
	return attributes, nil
}

// Share asks a gridgate what the caller can use of it through a queue, which may be empty. Jobs that
// name the same sender count as the caller's own.
func (c *Client) Share(ctx context.Context, sender, queue string) (job.Share, error) {
	request := gg.New(protocol.GetShare.Name)
	request.CreateAttr("sender", sender)
	request.CreateAttr("queue", queue)
	reply, err := c.call(ctx, protocol.GetShare, request)
	if err != nil {
		return job.Share{}, err
	}
	return protocol.ReadShare(reply), nil
}

// Changes waits, for up to a minute, until some of the caller's jobs at a gridgate have changed. The first
// cursor is zero.
func (c *Client) Changes(ctx context.Context, cursor uint64) (job.News, error) {
	request := gg.New(protocol.GetChanges.Name)
	request.CreateAttr("cursor", strconv.FormatUint(cursor, 10))
	reply, err := c.call(ctx, protocol.GetChanges, request)
	if err != nil {
		return job.News{}, err
	}
	return protocol.ReadNews(reply)
}
