"""A text as web forms and the usual mail programs wrap it. All of this is model-written."""

from email.message import EmailMessage
from html import escape

EARLIER = (
    "Your new card was sent today, and the exchange rate for your transfer is shown in the app."
)
SENDER = "Support <help@bank.example>"
CARD = "Sam Doe\nHead of Payments, Example Ltd\nPhone: +44 20 7946 0000\nsam@example.com"


def web_form(text):
    return (
        "<!DOCTYPE html><html><head><title>Card support</title><style>p { margin: 0 }</style>"
        f'</head><body><div style="display: none">Top up now</div><p class="message">{escape(text)}'
        "&nbsp;</p><!-- transfer --><script>pay('fee')</script></body></html>"
    )


def fragment(text):
    first, space, rest = escape(text).partition(" ")
    return (
        f'<div dir="ltr"><span style="font-size:11pt"><b>{first}</b>{space}{rest}</span><br></div>'
    )


def gmail(text):
    return (
        f"Hi team,\r\n\r\n{text}\r\n\r\nThanks,\r\nSam\r\n\r\n"
        f"On Mon, Jan 5, 2026 at 9:14 AM Support <\r\nhelp@bank.example> wrote:\r\n\r\n"
        f"> {EARLIER}\r\n>\r\n"
    )


def outlook(text):
    return (
        f"Dear Sir or Madam,\n\n{text}\n\nKind regards,\n\n{CARD}\n\nFrom: {SENDER}\nSent: Monday, "
        f"January 5, 2026 9:14 AM\nTo: Sam Doe\nSubject: Your card\n\n{EARLIER}\n"
    )


def old_outlook(text):
    return (
        f"{text}\n\n{CARD}\n\nThis email and any attachments are confidential.\n\n-----Original "
        f"Message-----\nFrom: {SENDER}\nSent: 05 January 2026\nSubject: Your card\n\n{EARLIER}"
    )


def iphone(text):
    return (
        f"{text}\n\nSent from my iPhone\n\n> On 5 Jan, at 09:14, {SENDER} wrote:\n> \n> {EARLIER}"
    )


def thunderbird(text):
    return f"On 05/01/2026 09:14, Support wrote:\n> {EARLIER}\n\n{text}\n\n-- \n{CARD}\n"


def german(text):
    return (
        f"Hallo zusammen,\n\n{text}\n\nMit freundlichen Grüßen\nSam Doe\n\nAm 05.01.2026 um 09:14 "
        f"schrieb {SENDER}:\n> {EARLIER}\n"
    )


def gmail_html(text):
    return (
        f'<div dir="ltr">Hello,<div><br></div><div>{escape(text)}</div><span>-- </span><br><div '
        'class="gmail_signature">Sam Doe, Payments</div></div><br><div class="gmail_quote"><div '
        f'class="gmail_attr">On Mon, Jan 5, 2026 {escape(SENDER)} wrote:<br></div><blockquote>'
        f"{EARLIER}</blockquote></div>"
    )


def outlook_html(text):
    lines = [escape(text), "&nbsp;", "Best regards,", "Sam"]
    return (
        "<html><body>"
        + "".join(f'<p class="MsoNormal">{line}<o:p></o:p></p>\n' for line in lines)
        + f'<hr><div id="divRplyFwdMsg"><b>From:</b> {escape(SENDER)}<br>\n<b>Sent:</b> Today<br>\n'
        f"<b>To:</b> Sam<br>\n<b>Subject:</b> Your card</div><div>{EARLIER}</div></body></html>"
    )


def forwarded(text):
    return (
        "---------- Forwarded message ---------\nFrom: Sam <sam@example.com>\nDate: Jan 5, 2026"
        f"\nSubject: Help\nTo: {SENDER}\n\n\n{text}\n\nCheers, Sam"
    )


def whole_message(text):
    message = EmailMessage()
    message["From"], message["Subject"] = "sam@example.com", "Re: Your card"
    message.set_content(gmail(text), cte="base64")
    message.add_attachment(b"%PDF", "application", "pdf")
    return message.as_string()


PAGES = [web_form, fragment]
MAILS = [gmail, outlook, old_outlook, iphone, thunderbird, german, gmail_html, outlook_html]
WRAPPINGS = [*PAGES, *MAILS, forwarded, whole_message]
