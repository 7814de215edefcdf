<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>{{ base }}/</loc></url>
  {%- for name in names %}
  <url><loc>{{ base }}/servers/{{ name }}</loc></url>
  {%- endfor %}
</urlset>
