<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ base }}{{ path }}/feed.atom</id>
  <title>{{ title }}</title>
  <updated>{{ updated }}</updated>
  <author><name>mcpdex</name></author>
  <link rel="self" href="{{ base }}{{ path }}/feed.atom"/>
  <link href="{{ base }}{{ path }}"/>
  {% for event in events %}
  <entry>
    <id>{{ base }}/changes#{{ epoch }}-{{ event.seq }}</id>
    <title type="text">{{ event.name }}: {{ event.title }}{% if event.is_silent %}, with no new version{% endif %}</title>
    <updated>{{ event.at }}</updated>
    <link href="{{ base }}/servers/{{ event.name }}{% if event.name.contains('/') %}/history#change-{{ event.seq }}{% endif %}"/>
    <content type="text">{{ event.notes|join("\n") }}{% for diff in event.diffs %}
{{ diff.plain() }}{% endfor %}</content>
  </entry>
  {% endfor %}
</feed>
