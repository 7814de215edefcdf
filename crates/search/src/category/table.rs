//! The categories, and the words and sentences that describe each. Anyone can correct them.

pub struct Category {
    pub slug: &'static str,
    pub title: &'static str,
    /// Words that name the subject, separated by spaces. A phrase is written with hyphens. Each
    /// matches as it is written here and in its plural, and in no other form.
    pub(super) keywords: &'static str,
    /// Like the keywords, but these have other uses too, and count for less.
    pub(super) hints: &'static str,
    /// What typical servers of the category do. A server's vector is compared with these.
    pub(super) examples: &'static [&'static str],
}

pub const CATEGORIES: &[Category] = &[
    Category {
        slug: "code",
        title: "Code and repositories",
        keywords: "git github gitlab bitbucket codebase refactor refactoring lint linter linting \
            eslint debugger debugging compiler transpiler npm pypi maven gradle xcode openapi \
            swagger lsp pytest jest monorepo changelog devtools regex uuid ast sonarqube django \
            laravel tailwind code-review code-analysis code-quality code-search code-generation \
            code-intelligence source-code pull-request feature-flag unit-test test-automation \
            stack-overflow graphql kotlin golang php roslyn vscode jetbrains intellij storybook \
            webpack postman webassembly stacktrace app-store",
        hints: "code coding repository repo debug ide sdk dependency developer development \
            programming tests testing commit json yaml css typescript javascript python rust java \
            swift react flutter framework scaffold sandbox compile diff hash encoding cargo \
            makefile frontend backend bug coverage symbol cron vue angular nextjs",
        examples: &[
            "Manage git repositories, branches, commits, pull requests and issues",
            "Analyze source code for quality, complexity and bugs",
            "Search, index and navigate a codebase",
            "Run, generate and manage software tests",
            "Debug programs with breakpoints and inspect errors",
            "Build, lint, format and compile a software project",
            "Look up packages, versions and dependencies",
            "Developer utilities: format, validate, encode and convert JSON, regex and hashes",
            "Execute code and scripts in a sandbox",
            "Scaffold apps and generate code with a programming framework or SDK",
            "Call, mock and explore REST APIs from an OpenAPI specification",
            "Development workflow assistant for coding agents",
            "Give coding agents context about a software project and its architecture",
            "Develop, test and release mobile and web apps",
            "Generate boilerplate, snippets and configuration files",
            "Profile and optimize the performance of programs",
        ],
    },
    Category {
        slug: "cloud",
        title: "Cloud and operations",
        keywords: "aws azure gcp kubernetes k8s docker terraform ansible helm devops gitops \
            argocd cloudflare vercel netlify heroku firebase grafana prometheus datadog dynatrace \
            splunk sentry pagerduty opentelemetry observability dns ssh jenkins uptime vps \
            serverless ci-cd google-cloud domain-name system-administration openshift pulumi \
            nginx digitalocean hetzner circleci newrelic new-relic sysadmin",
        hints: "cloud deploy deployment infrastructure incident monitoring log metric trace \
            container cluster hosting domain linux ci alert network provisioning ops outage \
            tracing apm vm",
        examples: &[
            "Manage cloud infrastructure, virtual machines and resources",
            "Deploy and host web applications",
            "Manage Kubernetes clusters and containers",
            "Observability: query metrics, logs, traces and alerts",
            "Monitor application performance, uptime and incidents",
            "CI/CD pipelines, builds and releases",
            "Register domains and manage DNS records",
            "Administer remote Linux servers and networks over SSH",
            "Infrastructure as code and DevOps automation",
            "Search and analyze application logs and errors",
            "Internal developer platform for environments and deployments",
            "Network diagnostics, routers and connectivity",
        ],
    },
    Category {
        slug: "databases",
        title: "Databases",
        keywords: "sql postgres postgresql mysql mssql mongodb redis snowflake bigquery redshift \
            databricks clickhouse duckdb supabase elasticsearch opensearch neo4j dynamodb qdrant \
            pinecone chromadb mariadb cassandra couchbase trino kafka data-warehouse \
            vector-database graph-database database-schema nosql iceberg influxdb milvus weaviate \
            lancedb couchdb cockroachdb",
        hints: "database db sqlite schema table oracle",
        examples: &[
            "Run SQL queries against a relational database",
            "Inspect database schemas, tables and indexes",
            "Read and write records in a NoSQL or key-value database",
            "Query a data warehouse or data lake",
            "Vector database and graph database access",
            "Database administration, migrations and replication",
            "Design entity-relationship models and database schemas",
        ],
    },
    Category {
        slug: "analytics",
        title: "Data and analytics",
        keywords: "visualization visualisation etl dbt tableau powerbi power-bi looker metabase \
            jupyter census pandas statistical stata airflow business-intelligence data-analysis \
            data-pipeline open-data google-analytics mixpanel posthog eurostat",
        hints: "analytics dataset dashboard chart plot statistics csv kpi report tabular \
            demographic",
        examples: &[
            "Create charts, plots and data visualizations",
            "Statistical analysis and regression on tabular data",
            "Business intelligence dashboards and reports",
            "Product and website analytics: events, funnels and traffic",
            "Query open datasets and official statistics",
            "Data pipelines that clean and transform data",
            "Data science with notebooks and dataframes",
            "Explore and analyze CSV data to find patterns and insights",
        ],
    },
    Category {
        slug: "web",
        title: "Web search and browsing",
        keywords: "browser scrape scraper scraping crawl crawler crawling playwright puppeteer \
            selenium chrome chromium serp duckduckgo tavily firecrawl webpage firefox web-search \
            web-page web-content search-web google-search brave-search search-engine browserbase \
            apify searxng webdriver web-automation",
        hints: "web website url screenshot headless bing fetch browsing html",
        examples: &[
            "Search the web and return results with sources",
            "Scrape and crawl websites to extract content",
            "Browser automation: navigate, click, fill forms and take screenshots",
            "Fetch a web page from a URL as clean text",
            "Check links and audit websites",
            "Deep research on the internet with a search engine",
        ],
    },
    Category {
        slug: "files",
        title: "Files and documents",
        keywords: "filesystem pdf docx excel xlsx spreadsheet powerpoint pptx ocr dropbox \
            onedrive sharepoint epub file-system google-drive google-docs google-sheets \
            word-document microsoft-word slide-deck latex",
        hints: "file folder document markdown slide presentation zip office",
        examples: &[
            "Read, write, search and organize local files and folders",
            "Create, convert and extract text from PDF documents",
            "Edit Word documents and Excel spreadsheets",
            "Generate slide presentations",
            "Access and share files in cloud storage",
            "Convert, preview and publish Markdown documents",
            "Parse documents and convert between file formats",
            "Search enterprise documents and shared content",
            "Compress, archive and inspect the metadata of files",
        ],
    },
    Category {
        slug: "knowledge",
        title: "Knowledge and memory",
        keywords: "memory rag wiki wikipedia mediawiki obsidian notion confluence documentation \
            notebooklm flashcard anki zotero bookmark dictionary encyclopedia knowledgebase \
            knowledge-base knowledge-graph note-taking evernote logseq bible quran",
        hints: "knowledge docs note recall embedding book course learning education \
            semantic-search remember notebook quote",
        examples: &[
            "Persistent memory for AI agents: store and recall context across sessions",
            "Search a knowledge base with retrieval-augmented generation",
            "Build and query a knowledge graph",
            "Search up-to-date documentation for libraries and products",
            "Manage personal notes, notebooks and wikis",
            "Look up books, quotations, scripture and reference works",
            "Courses, flashcards and learning materials",
            "Save and share conversation context between assistants",
            "Get answers to questions about a product from its docs",
            "Semantic search over a collection of texts",
        ],
    },
    Category {
        slug: "productivity",
        title: "Tasks and calendars",
        keywords: "calendar todo todoist jira asana trello clickup redmine kanban reminder \
            meeting airtable timesheet timezone sprint n8n zapier monday-com task-management \
            task-manager project-management time-tracking google-workspace current-time atlassian \
            calendly basecamp",
        hints: "task productivity scheduling schedule planning planner appointment board backlog \
            roadmap linear clock project timer habit recipe",
        examples: &[
            "Manage tasks and to-do lists",
            "Project management with issues, boards and sprints",
            "Manage calendar events and schedule meetings",
            "Track time, habits and goals",
            "Get the current date and time and convert time zones",
            "Plan projects and collaborate with a team",
            "Automate workflows between office apps",
            "Collect product ideas, feedback and roadmaps",
            "Organize household chores, meals and personal routines",
        ],
    },
    Category {
        slug: "communication",
        title: "Mail and messaging",
        keywords: "email gmail outlook imap smtp slack discord telegram whatsapp imessage wechat \
            sms twilio inbox mailbox messaging microsoft-teams phone-call voice-call mattermost \
            sendgrid mailgun",
        hints: "mail message notification chat phone",
        examples: &[
            "Read, search and send email",
            "Send and read messages in team chat channels",
            "Send SMS and instant messages",
            "Make and receive phone calls",
            "Send push notifications to people",
            "Manage an inbox, contacts and mailing lists",
        ],
    },
    Category {
        slug: "social",
        title: "Social media and news",
        keywords: "twitter tweet reddit linkedin instagram facebook bluesky tiktok mastodon nostr \
            rss blog wordpress hackernews substack social-media social-network hacker-news \
            bilibili weibo xiaohongshu pinterest",
        hints: "social news post forum headline cms community creator",
        examples: &[
            "Publish and schedule posts on social media",
            "Search social network posts, profiles and comments",
            "Get the latest news headlines and articles",
            "Read RSS feeds and newsletters",
            "Write blog posts and manage a content management system",
            "Browse online forums and community discussions",
            "Analyze followers, engagement and trends on social networks",
        ],
    },
    Category {
        slug: "finance",
        title: "Finance and payments",
        keywords: "finance financial stock bank banking invoice stripe paypal tax forex \
            bookkeeping accounting quickbooks xero ticker expense backtesting mortgage loan edgar \
            macroeconomic sec-filing exchange-rate fintech plaid brokerage",
        hints: "trading trade payment currency portfolio investment budget billing economic fund \
            credit money commodity insurance market-data pay spending tariff price",
        examples: &[
            "Stock prices, market data and company financial statements",
            "Trading strategies, brokerage orders and investment portfolios",
            "Accept and send payments",
            "Accounting, invoices, expenses and taxes",
            "Bank accounts, transactions and personal budgets",
            "Currency exchange rates and commodity prices",
            "Economic indicators, interest rates and inflation",
            "Financial analysis, valuation and regulatory filings",
            "Credit, loans and insurance",
        ],
    },
    Category {
        slug: "crypto",
        title: "Crypto",
        keywords: "cryptocurrency blockchain bitcoin ethereum solana arbitrum defi nft onchain \
            web3 evm stablecoin dex binance coinbase polymarket smart-contract lightning-network \
            uniswap okx coingecko defillama memecoin usdt",
        hints: "crypto wallet usdc x402 l402 chain swap erc staking mainnet lightning",
        examples: &[
            "Cryptocurrency prices and exchange trading",
            "Query a blockchain and sign transactions with a wallet",
            "DeFi protocols, token swaps, lending and staking",
            "Develop and call smart contracts",
            "Stablecoin and Bitcoin payments for agents",
            "On-chain analytics, tokens and NFTs",
            "Prediction markets and decentralized exchanges",
        ],
    },
    Category {
        slug: "business",
        title: "Sales and commerce",
        keywords: "crm salesforce hubspot shopify woocommerce ecommerce commerce seo advertising \
            ads marketing sales erp zendesk shopping retailer recruiting b2b gtm hr payroll \
            real-estate customer-support sap odoo ebay etsy intercom servicenow",
        hints: "business campaign customer company brand product marketplace lead deal retail \
            shop buy job hiring property revenue competitor shipping store seller saas startup",
        examples: &[
            "CRM: manage contacts, leads, deals and sales pipelines",
            "Manage an online store's products, orders and customers",
            "Shopping: search products, compare prices and buy",
            "Marketing and advertising campaigns",
            "SEO keyword research and search rankings",
            "Look up companies in a business directory",
            "Go-to-market strategy, branding and competitor research",
            "Jobs, recruiting and human resources",
            "Real estate listings and property management",
            "Customer support tickets and service bookings",
            "ERP, inventory, shipping and logistics",
            "Write marketing content and brand copy",
            "Hire professionals and book local services",
        ],
    },
    Category {
        slug: "media",
        title: "Images, audio and design",
        keywords: "video audio music speech youtube spotify figma photo transcription tts ffmpeg \
            blender svg diagram icon podcast playlist excalidraw cad animation image-generation \
            design-system qr-code photoshop canva elevenlabs midi synthesizer",
        hints: "image voice transcript design color mermaid png 3d vision ui accessibility a11y \
            render barcode",
        examples: &[
            "Generate, edit and analyze images and photos",
            "Create, edit and search videos and their transcripts",
            "Speech to text and text to speech",
            "Play, search and produce music and podcasts",
            "Draw diagrams, flowcharts and whiteboards",
            "Design systems, UI components, icons, colors and styles",
            "3D modelling, CAD and animation",
            "Generate CSS styles, gradients and visual effects",
            "Recognize and describe what is in a picture",
        ],
    },
    Category {
        slug: "ai",
        title: "AI models",
        keywords: "ollama huggingface openrouter litellm finetuning hugging-face fine-tuning \
            prompt-engineering multi-agent multi-model ai-model machine-learning mcp-gateway \
            mcp-registry pytorch tensorflow mlflow mlops langchain deepseek human-in-the-loop \
            agent-framework agent-discovery",
        hints: "openai gemini mistral perplexity grok inference reasoning thinking prompt \
            orchestration orchestrator gateway swarm skill a2a governance cognitive gpu \
            subagent",
        examples: &[
            "Query and compare multiple large language models",
            "Orchestrate and coordinate multiple AI agents",
            "Structured reasoning and reflection for a language model",
            "Write, optimize and manage prompts",
            "Train, evaluate and run machine learning models",
            "Gateway that aggregates and routes tools from many MCP servers",
            "Discover AI agents, skills and MCP servers in a registry",
            "Governance, oversight and evaluation of AI agents",
            "Proxy that connects and manages other MCP servers",
            "Load and serve skills for AI agents",
            "Let AI agents communicate and delegate work to each other",
            "Benchmarks, prices and recommendations for language models",
            "Ask a human to review and approve the actions of an agent",
        ],
    },
    Category {
        slug: "security",
        title: "Security",
        keywords: "cybersecurity vulnerability cve malware threat pentest phishing osint firewall \
            sbom guardrail nist owasp mitre fedramp siem pii prompt-injection penetration-testing \
            1password bitwarden okta shodan virustotal snyk semgrep ghidra",
        hints: "security compliance encryption cryptographic credential password secret identity \
            authentication audit attack certificate fraud sanction",
        examples: &[
            "Scan code and dependencies for security vulnerabilities",
            "Threat intelligence on malware, phishing and attacks",
            "Guardrails that block prompt injection and data leaks",
            "Manage passwords, secrets and encryption keys",
            "Identity, authentication and access management",
            "Security compliance frameworks, controls and audits",
            "Penetration testing and reconnaissance",
            "Verify identity, signatures, trust and reputation",
        ],
    },
    Category {
        slug: "science",
        title: "Science and health",
        keywords: "arxiv pubmed scientific academic scholar clinical medical biomedical \
            bioinformatics biology genome genomic gene protein chemistry molecule math \
            mathematics arithmetic physics drug fda nasa astronomy healthcare fhir nutrition \
            fitness workout oura strava fitbit ehr",
        hints: "science paper health citation quantum calculator patient food space simulation \
            research sleep disease climate",
        examples: &[
            "Search academic papers and citations",
            "Medical information, drugs, diagnoses and clinical trials",
            "Health, fitness, sleep and nutrition tracking",
            "Biology, genomics and bioinformatics",
            "Chemistry, physics and materials science",
            "Mathematics, calculations and unit conversion",
            "Astronomy, space and earth science data",
            "Scientific computing and simulation",
            "Mental health, stress and wellbeing",
        ],
    },
    Category {
        slug: "places",
        title: "Maps, travel and weather",
        keywords: "weather geocode geocoding geospatial gis travel flight airline hotel transit \
            airbnb restaurant openstreetmap mapbox itinerary tourist earthquake aviation \
            google-maps air-quality public-transport subway rideshare",
        hints: "forecast map location route trip train bus city booking vacation geo",
        examples: &[
            "Current weather and forecasts",
            "Maps, geocoding, routes and directions",
            "Search and book flights, hotels and trips",
            "Public transport timetables and arrivals",
            "Find restaurants, events and attractions nearby",
            "Geographic data, natural hazards and air quality",
            "Road trips, rides, traffic and vehicle routing",
        ],
    },
    Category {
        slug: "law",
        title: "Law and government",
        keywords: "law legislation court statute government patent trademark parliament congress \
            gdpr jurisprudence",
        hints: "legal regulation regulatory federal gov civic procurement contract municipality \
            election",
        examples: &[
            "Search legislation, statutes and regulations",
            "Court decisions and case law",
            "Review legal contracts",
            "Government records, grants and public procurement",
            "Patents and trademarks",
            "Regulatory compliance and data protection law",
            "Elections, parliaments and public administration",
        ],
    },
    Category {
        slug: "devices",
        title: "Devices and desktop",
        keywords: "iot bluetooth arduino esp32 robot robotics printer homeassistant homekit mqtt \
            zigbee gpio clipboard applescript adb home-assistant smart-home home-automation \
            raspberry-pi computer-use desktop-automation scrcpy modbus",
        hints: "android ios macos mac windows desktop terminal device hardware sensor keyboard \
            mouse screen simulator appliance radio firmware",
        examples: &[
            "Control smart home devices, lights and appliances",
            "Control a desktop computer with mouse, keyboard and screenshots",
            "Automate Android and iOS phones",
            "Microcontrollers, sensors, robots and IoT hardware",
            "System information, processes and apps on macOS or Windows",
            "Run commands in a terminal",
            "Monitor and control energy meters, cars and other equipment",
        ],
    },
    Category {
        slug: "games",
        title: "Games and sport",
        keywords: "game gaming chess unity godot unreal minecraft roblox steam sport football nba \
            nfl nhl mlb soccer pokemon anime manga movie comic rpg lego boardgame anilist",
        hints: "play player league emulator puzzle fantasy tv adventure trivia",
        examples: &[
            "Play games, puzzles and adventures",
            "Game development in a game engine editor",
            "Video game and board game data",
            "Live sports scores, teams and player statistics",
            "Movies, TV shows, anime and comics",
            "Toys, trading cards and collectibles",
        ],
    },
];
