<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ base }}{{ path }}/feed.atom</id>
  <title>{{ title }}</title>
  <updated>{{ updated }}</updated>
  <author><name>mcpdex</name></author>
  <link rel="self" href="{{ base }}{{ path }}/feed.atom"/>
  <link href="{{ base }}{{ path }}"/>
  {% if let Some(seq) = next_before %}
  <link rel="next" href="{{ base }}{{ path }}/feed.atom?before={{ seq }}"/>
  {% endif %}
  {% for event in events %}
  <entry>
    <id>{{ base }}/changes#{{ epoch }}-{{ event.seq }}</id>
    <title type="text">{{ event.name }}: {{ event.title }}
      {%- if event.is_silent %}, with no new version{% endif -%}
    </title>
    <updated>{{ event.at }}</updated>
    {% if event.is_about_server() %}
    <link href="{{ base }}{{ event.path() }}"/>
    {% else %}
    <link href="{{ base }}/servers/{{ event.name }}"/>
    {% endif %}
    <content type="text">{{ event.as_text(base) }}</content>
  </entry>
  {% endfor %}
</feed>
